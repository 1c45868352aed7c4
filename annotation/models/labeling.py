"""From a batch to a label: tasks, the slots that want labels, leases on them, and annotations."""

import json
import uuid
from functools import cached_property

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.corpus import Import, ImportedRows, Problem, Solution
from annotation.models.fields import JSONTextField, choices, index
from annotation.models.projects import Membership, Project
from rewardmodel.core.records import AutolabelMethod, FinishReason, Mode
from rewardmodel.labels.agreement import STRONG_DISPUTE
from rewardmodel.labels.labels import Label
from rewardmodel.scoring.scores import Reduce


class Batch(models.Model):
    """Tasks that were picked together. PRM800K calls a batch's number its `generation`."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="batches")
    job = models.OneToOneField("Job", models.SET_NULL, null=True, related_name="batch")
    generation = models.PositiveIntegerField()
    mode = models.CharField(max_length=20, choices=choices(Mode))
    alternatives = models.BooleanField(default=False)
    # Whether the project's generator adds candidates while a labeler works.
    fresh = models.BooleanField(default=False)
    strategy = models.CharField(max_length=20)
    selector = models.ForeignKey("ModelVersion", models.PROTECT, null=True, related_name="batches")
    reduce = models.CharField(max_length=20, choices=choices(Reduce), blank=True)
    seed = models.BigIntegerField()
    overlap = models.PositiveIntegerField(default=1)
    # It drew on solutions that someone chose, so that even its uniform picks are no audit.
    filtered = models.BooleanField(default=False)
    # The judge, or the panel, whose verdicts its labelers see, and the share of its tasks that stay blind.
    suggester = models.ForeignKey("ModelVersion", models.PROTECT, null=True, related_name="+")
    blind_share = models.FloatField(default=1)
    # Empty means everyone.
    assignees = models.ManyToManyField(Membership, related_name="+")
    note = models.TextField(blank=True)
    closed = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "generation"], name="one_batch_a_generation")
        ]

    def __str__(self) -> str:
        return f"Batch {self.generation}"


class Task(models.Model):
    """A solution to label. A task with `gold` is made on demand for one labeler, and fills no slot."""

    batch = models.ForeignKey(Batch, models.PROTECT, null=True, related_name="tasks")
    problem = models.ForeignKey(Problem, models.PROTECT, related_name="tasks")
    solution = models.ForeignKey(Solution, models.PROTECT, related_name="tasks")
    gold = models.ForeignKey("Gold", models.PROTECT, null=True, related_name="tasks")
    # A frozen copy of the solutions that supply candidates, where there are any.
    paths = JSONTextField(null=True)
    rank = models.PositiveIntegerField(default=0)
    reason = models.CharField(max_length=20, blank=True)
    score = models.FloatField(null=True)
    # A frozen `suggestions.Suggestion`, in a batch that shows them. A blind task's is only compared with.
    suggestion = JSONTextField(null=True)
    shows_suggestion = models.BooleanField(default=False)

    def __str__(self) -> str:
        return f"Task {self.pk}"


class Slot(models.Model):
    """One label that a task wants. Slots are handed out in the order of their ids."""

    class State(models.TextChoices):
        OPEN = "open"
        FILLED = "filled"
        # With its batch, and until that is reopened.
        CLOSED = "closed"
        WITHDRAWN = "withdrawn"

    project = models.ForeignKey(Project, models.CASCADE, related_name="slots", db_index=False)
    batch = models.ForeignKey(Batch, models.PROTECT, related_name="slots")
    task = models.ForeignKey(Task, models.PROTECT, related_name="slots")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    holder = models.ForeignKey(Membership, models.PROTECT, null=True, related_name="+", db_index=False)
    held_until = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "state", "id"], name="slot_queue")]

    def __str__(self) -> str:
        return f"Slot {self.pk}"


class Lease(models.Model):
    """A task in one labeler's hands. Its id is random, so that it says nothing about the task."""

    class State(models.TextChoices):
        ACTIVE = "active"
        LAPSED = "lapsed"
        SKIPPED = "skipped"
        SUBMITTED = "submitted"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    member = models.ForeignKey(Membership, models.PROTECT, related_name="leases")
    task = models.ForeignKey(Task, models.PROTECT, related_name="leases", db_index=False)
    slot = models.ForeignKey(Slot, models.PROTECT, null=True, related_name="leases")
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE)
    instructions_version = models.PositiveIntegerField()
    # Work in progress, and afterwards the submitted answer, from which a correction starts.
    draft = JSONTextField(null=True)
    fingerprint = models.CharField(max_length=32, blank=True)
    # Solutions that were sampled for this labeler, and the job for each place at which they were asked for.
    fresh_paths = JSONTextField(default=list)
    requests = JSONTextField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    # Not stored. `leasing.take` sets it when the slot has gone to someone else, or was closed or withdrawn.
    lost = False

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["task", "member"], name="one_lease_a_task_and_member"),
            models.UniqueConstraint(fields=["member"], condition=Q(state="active"), name="one_active_lease"),
        ]

    def __str__(self) -> str:
        return str(self.pk)


class Annotation(models.Model):
    """A label and where it came from. What was judged never changes: a correction is a new row."""

    class Source(models.TextChoices):
        HUMAN = "human", "People"
        MODEL = "model", "Machines"
        SIMULATED = "simulated", "Simulated"

    class Kind(models.TextChoices):
        WORK = "work"
        RULING = "ruling"
        GOLD = "gold"
        SCREENING = "screening"

    class Standing(models.TextChoices):
        UNREVIEWED = "unreviewed"
        UPHELD = "upheld"
        SET_ASIDE = "set-aside"

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    solution = models.ForeignKey(Solution, models.PROTECT, related_name="annotations", db_index=False)
    origin = models.ForeignKey(Import, models.PROTECT, null=True, related_name="annotations")
    member = models.ForeignKey(
        Membership, models.PROTECT, null=True, related_name="annotations", db_index=False
    )
    lease = models.ForeignKey(Lease, models.PROTECT, null=True, related_name="annotations")
    slot = models.ForeignKey(Slot, models.PROTECT, null=True, related_name="+", db_index=False)
    source = models.CharField(max_length=10, choices=Source, default=Source.HUMAN)
    # For a machine's label: how it was made, and by which model.
    method = models.CharField(max_length=20, choices=choices(AutolabelMethod), blank=True)
    model_name = models.TextField(blank=True)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.WORK)
    mode = models.CharField(max_length=20, choices=choices(Mode))
    generation = models.IntegerField(null=True)
    instructions_version = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    fingerprint = models.CharField(max_length=32)
    # As an imported record states them.
    labeler = models.TextField(blank=True)
    made_at = models.DateTimeField(null=True)
    # Its labeler saw a judge's verdict, so it measures no judge and no model.
    suggested = models.BooleanField(default=False)

    # What the label says, for queries.
    finish_reason = models.CharField(max_length=20, choices=choices(FinishReason))
    # Only with a verdict does an empty `first_error` mean that the solution is clean.
    has_verdict = models.BooleanField()
    first_error = models.PositiveIntegerField(null=True)
    # This and `first_error` store the label's `Verdict`, on which labels are compared.
    errors_digest = models.CharField(max_length=32)
    flagged = models.BooleanField()
    positives = models.PositiveIntegerField()
    neutrals = models.PositiveIntegerField()
    negatives = models.PositiveIntegerField()
    seconds = models.FloatField()

    # What became of it.
    counted = models.BooleanField(default=True)
    superseded = models.BooleanField(default=False)
    standing = models.CharField(max_length=20, choices=Standing, default=Standing.UNREVIEWED)
    gold_agrees = models.BooleanField(null=True)
    dispute = models.FloatField(default=0)

    # Last, so that SQLite reads the columns above without the overflow pages of these.
    comment = models.TextField(blank=True)
    notes = JSONTextField(default=dict)
    # For each step of the label's path, a list of tags; and its text as it should have been, or null.
    # Each is null as a whole where no step has one.
    tags = JSONTextField(null=True)
    corrected_steps = JSONTextField(null=True)
    # PRM800K's `label` as JSON text and, for an imported record, its other keys.
    document = models.TextField()
    header = models.TextField(blank=True)

    objects = ImportedRows["Annotation"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["slot"], condition=Q(superseded=False), name="one_label_a_slot"),
            models.UniqueConstraint(
                fields=["lease"], condition=Q(superseded=False), name="one_label_a_lease"
            ),
        ]
        indexes = [
            index("annotation_by_member", "member kind id"),
            index("annotation_in_order", "project id"),
            index("annotation_by_solution", "solution source"),
            index("annotation_by_source", "project source method superseded origin member"),
            index(
                "annotation_usable",
                "project solution source origin superseded kind member counted standing "
                "finish_reason created_at",
            ),
            index(
                "annotation_made_here",
                "project member lease superseded origin slot kind generation created_at "
                "positives neutrals negatives seconds gold_agrees",
                Q(lease__isnull=False),
            ),
            index("annotation_reports", "member", Q(finish_reason="bad_problem")),
            # Deleting a slot has the database look for its labels, which the constraint above cannot serve.
            index("annotation_by_slot", "slot", Q(slot__isnull=False)),
            index("annotation_by_judge", "project model_name superseded solution", Q(method="judge")),
            index("annotation_tagged", "project solution", Q(tags__isnull=False)),
            index("annotation_upheld", "solution", Q(standing="upheld")),
            index(
                "annotation_to_review",
                "project source standing",
                Q(flagged=True) | Q(finish_reason="bad_problem") | Q(dispute__gte=STRONG_DISPUTE),
            ),
        ]

    def __str__(self) -> str:
        return f"Label {self.pk}"

    @cached_property
    def label(self) -> Label:
        return Label.model_validate(json.loads(self.document))

    @property
    def all_tags(self) -> list[str]:
        return list(dict.fromkeys(tag for step in self.tags or () for tag in step))

    def tags_at(self, position: int) -> list[str]:
        return self.tags[position] if position < len(self.tags or ()) else []

    def corrected_at(self, position: int) -> str | None:
        return self.corrected_steps[position] if position < len(self.corrected_steps or ()) else None
