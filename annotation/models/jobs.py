from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.fields import JSONTextField
from annotation.models.projects import Project, User


class Job(models.Model):
    """Long work. This row is the truth about it; a Celery message carries only the id."""

    class Lane(models.TextChoices):
        """A project runs one job at a time in each lane but the open one."""

        DATA = "data"
        MODEL = "model"
        # Long work that needs no model on the worker, such as calls to a generator's server.
        SERVER = "server"
        # Helpers and candidates, which no list of jobs shows.
        OPEN = "open"

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    # The name and the title of its `JobType`.
    kind = models.CharField(max_length=20)
    title = models.CharField(max_length=100)
    lane = models.CharField(max_length=20, choices=Lane)
    parameters = JSONTextField(default=dict)
    upload = models.ForeignKey("Upload", models.SET_NULL, null=True, related_name="jobs")
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    by_loop = models.BooleanField(default=False)
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="helpers")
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
    # Why a job that is done changed nothing, if that is so.
    idle_reason = models.TextField(blank=True)
    result = JSONTextField(default=dict)
    log = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "lane"],
                condition=Q(state="running") & ~Q(lane="open"),
                name="one_running_job_a_lane",
            )
        ]

    def __str__(self) -> str:
        return f"{self.title} (job {self.pk})"

    @property
    def active(self) -> bool:
        return self.state in (self.State.QUEUED, self.State.RUNNING)

    @property
    def unfinished(self) -> bool:
        """Whether it ended before its work was done."""
        return self.state in (self.State.FAILED, self.State.CANCELLED)

    @property
    def elapsed(self) -> timedelta | None:
        return (self.finished_at or timezone.now()) - self.started_at if self.started_at else None


class Shard(models.Model):
    """A part of a job's work. It is held for as long as that attempt of `holder` runs."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="shards")
    holder = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+", db_index=False)
    attempt = models.PositiveIntegerField(default=0)
    done = models.PositiveIntegerField(default=0)
    finished = models.BooleanField(default=False)
    items = JSONTextField()

    def __str__(self) -> str:
        return f"Shard {self.pk}"


class Worker(models.Model):
    """When a machine last said that it serves a queue, or runs the scheduler."""

    host = models.CharField(max_length=255)
    duty = models.CharField(max_length=100)
    seen_at = models.DateTimeField()
    # For the models queue: what it trains on, and why.
    device = models.TextField(blank=True, db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "duty"], name="one_worker_a_host_and_duty")]

    def __str__(self) -> str:
        return f"{self.duty} on {self.host}"
