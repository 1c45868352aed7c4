"""Snapshots of the labels, the models trained on them, and their scores and evaluations."""

from pathlib import Path

from django.conf import settings
from django.db import models
from django.db.models import Q

from annotation.models.corpus import Solution
from annotation.models.fields import JSONTextField, choices
from annotation.models.labeling import Annotation
from annotation.models.projects import Project
from rewardmodel.core.records import Kind


class Snapshot(models.Model):
    """The training and validation examples at one moment, in a file that never changes."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="snapshots")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="snapshot")
    file = models.FileField(max_length=255)
    sha256 = models.CharField(max_length=64)
    counts = JSONTextField()
    # People's labels that existed and were not trained on. Any that comes to count is new to the model.
    omitted = models.ManyToManyField(Annotation, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Snapshot {self.sha256[:8]}"


class PublishedModels(models.Manager["ModelVersion"]):
    def get_queryset(self) -> models.QuerySet["ModelVersion"]:
        return super().get_queryset().exclude(origin=ModelVersion.UNPUBLISHED)


class ModelVersion(models.Model):
    class Origin(models.TextChoices):
        TRAINED = "trained"
        # A folder, or a name on the Hub.
        EXTERNAL = "external"
        # Scores that came in a file, with no model behind them.
        IMPORTED = "imported"
        # The verdicts of the judge that `base` names or, without a name, of the panel.
        JUDGE = "judge"
        # A PRM on the server at `training_settings["url"]`, which knows it as `base`.
        REMOTE = "remote"

    # The origin of a project's first imported scores until their import is published. `objects` hides it.
    UNPUBLISHED = "unpublished"

    project = models.ForeignKey(Project, models.CASCADE, related_name="model_versions")
    origin = models.CharField(max_length=20, choices=Origin, default=Origin.TRAINED)
    kind = models.CharField(max_length=10, choices=choices(Kind), default=Kind.PRM.value)
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="model_version")
    warm_start = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    snapshot = models.ForeignKey(Snapshot, models.PROTECT, null=True, related_name="+")
    base = models.TextField(blank=True)
    # Its name in the storage if it was trained here, with each file's SHA-256. Otherwise a full path.
    folder = models.TextField(blank=True)
    files = JSONTextField(default=dict)
    step_marker = models.TextField(blank=True)
    training_settings = JSONTextField(default=dict)
    metrics = JSONTextField(default=dict)
    losses = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)
    # Whether it took over when it was trained, and why.
    verdict = JSONTextField(default=dict)
    # When it last took over; cleared when it is rolled back.
    promoted_at = models.DateTimeField(null=True)

    objects = PublishedModels()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=Q(origin="imported"), name="one_imported"),
            models.UniqueConstraint(
                fields=["project", "base"], condition=Q(origin="judge"), name="one_source_a_judge"
            ),
        ]

    def __str__(self) -> str:
        if self.is_judge:
            return f"judge {self.base}" if self.base else "the panel of judges"
        return "imported scores" if self.origin == self.Origin.IMPORTED else f"model {self.pk}"

    @property
    def path(self) -> Path:
        return settings.MEDIA_ROOT / self.folder

    @property
    def location(self) -> str:
        """The folder or Hub name to load the model from, once `score_sources.fetched` has fetched it."""
        return str(self.path) if self.folder else self.base

    @property
    def runs(self) -> bool:
        """Whether it is a reward model, which can be promoted and can score any text."""
        return self.origin not in (self.Origin.IMPORTED, self.Origin.JUDGE)

    @property
    def is_judge(self) -> bool:
        return self.origin == self.Origin.JUDGE

    @property
    def rates_steps(self) -> bool:
        return self.kind == Kind.PRM


class Score(models.Model):
    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="scores", db_index=False)
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="scores")
    # The product of the step scores, unless it is an ORM's or came with the import.
    score = models.FloatField()
    # One column for each `Reduce`, so that selection reads no JSON. Null without step scores.
    product = models.FloatField(null=True)
    min = models.FloatField(null=True)
    mean = models.FloatField(null=True)
    last = models.FloatField(null=True)
    uncertainty = models.FloatField(null=True)
    step_scores = JSONTextField(null=True)
    # Negative, neutral and positive for each step.
    probabilities = JSONTextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["model", "solution"], name="one_score")]

    def __str__(self) -> str:
        return f"{self.score:.3f}"


class Evaluation(models.Model):
    """A model's report on the test problems, as they were at one moment."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="evaluations")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="evaluation")
    model = models.ForeignKey(ModelVersion, models.CASCADE, related_name="evaluations")
    orm = models.ForeignKey(ModelVersion, models.SET_NULL, null=True, related_name="+")
    report = JSONTextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Evaluation {self.pk}"


class Study(models.Model):
    """A finished run of one of the paper's experiments."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="studies")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="+")
    name = models.CharField(max_length=20)
    report = JSONTextField()
    figure = models.TextField()
    table = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Study {self.pk}"
