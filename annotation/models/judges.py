"""Named judges, their rubrics and calls, and the verdicts that were accepted in place of people's labels."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.corpus import Solution
from annotation.models.fields import JSONTextField
from annotation.models.labeling import Annotation
from annotation.models.projects import Project
from rewardmodel.labelers.judge import JudgeSettings


class Judge(models.Model):
    """A chat model as a critic. Its verdicts are annotations that have its name as their `model_name`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judges")
    name = models.TextField()
    in_panel = models.BooleanField(default=True)
    # For a million tokens, in whatever currency the team uses.
    input_price = models.FloatField(null=True)
    output_price = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_judge_a_name")]

    def __str__(self) -> str:
        return self.name


class Rubric(models.Model):
    """One version of what a judge is asked, and of where. A judge whose verdicts were imported has none."""

    judge = models.ForeignKey(Judge, models.CASCADE, related_name="rubrics")
    # Null for a draft, which has only been tried.
    version = models.PositiveIntegerField(null=True)
    stored_settings = JSONTextField()
    # When it got its version.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["judge", "version"], name="one_rubric_a_version")]

    def __str__(self) -> str:
        return f"version {self.version}" if self.version else "the draft"

    @property
    def settings(self) -> JudgeSettings:
        return JudgeSettings(**self.stored_settings)


class JudgeCall(models.Model):
    """What a judge said of one solution, and the tokens that it took. All calls are kept, for their cost."""

    rubric = models.ForeignKey(Rubric, models.CASCADE, related_name="calls")
    solution = models.ForeignKey(Solution, models.SET_NULL, null=True, related_name="judge_calls")
    steps_digest = models.CharField(max_length=32)
    # Null for a trial, and for a reply with no verdict.
    annotation = models.OneToOneField(Annotation, models.SET_NULL, null=True, related_name="judge_call")
    # Each vote's first error, or null where it found none.
    votes = JSONTextField(default=list)
    prompt_tokens = models.PositiveIntegerField(default=0)
    completion_tokens = models.PositiveIntegerField(default=0)
    refusal = models.TextField(blank=True)
    # Empty once there is an annotation, whose comment it then is.
    reasoning = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Call {self.pk}"

    @property
    def reasons(self) -> str:
        return self.annotation.comment if self.annotation else self.reasoning


class Acceptance(models.Model):
    """A decision to let judges' verdicts stand for people's. A project has at most one in force."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="acceptances")
    max_error = models.FloatField()
    confidence = models.FloatField()
    # As they were then: the panel's names, the solutions that it had judged, and the size of the audit.
    judges = JSONTextField()
    judged = models.PositiveIntegerField()
    audited = models.PositiveIntegerField()
    labels = models.ManyToManyField(Annotation, related_name="acceptances")
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=Q(withdrawn_at=None), name="one_acceptance")
        ]

    def __str__(self) -> str:
        return f"Acceptance {self.pk}"
