from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.fields import JSONTextField
from annotation.models.projects import Project, User


class Job(models.Model):
    """Long work. This row is the truth about it; a Celery message carries only the id."""

    class Kind(models.TextChoices):
        IMPORT = "import", "Import"
        GRADE = "grade", "Grade answers"
        RESPLIT = "resplit", "Split again"
        RETRAIN = "retrain", "Retrain and select"
        TRAIN = "train", "Train"
        SCORE = "score", "Score"
        TRY = "try", "Score pasted solutions"
        EVALUATE = "evaluate", "Evaluate"
        ADD_MODEL = "add-model", "Add a model"
        AUTOLABEL = "autolabel", "Label by machine"
        BATCH = "batch", "Open a batch"

    class Lane(models.TextChoices):
        """A project runs one job at a time in each lane."""

        DATA = "data"
        MODEL = "model"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=20, choices=Kind)
    lane = models.CharField(max_length=20, choices=Lane)
    parameters = JSONTextField(default=dict)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # Run by the command that made it, and never sent to a worker.
    inline = models.BooleanField(default=False)
    state = models.CharField(max_length=20, choices=State, default=State.QUEUED, db_index=True)
    attempt = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    stage = models.CharField(max_length=200, blank=True)
    done = models.BigIntegerField(default=0)
    total = models.BigIntegerField(default=0)
    error = models.TextField(blank=True)
    result = JSONTextField(default=dict)
    log = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "lane"], condition=Q(state="running"), name="one_running_job_a_lane"
            )
        ]

    def __str__(self) -> str:
        return f"{self.get_kind_display()} (job {self.pk})"

    @property
    def active(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def elapsed(self) -> timedelta | None:
        return (self.finished_at or timezone.now()) - self.started_at if self.started_at else None
