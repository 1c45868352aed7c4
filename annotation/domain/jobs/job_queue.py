"""The life of a job.

Brokers lose messages and deliver them twice, so the row decides: a worker claims it with a conditional
UPDATE, each attempt can write only while it is the current one, and `sweep` sends again what went quiet.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import F, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone
from kombu.exceptions import OperationalError as BrokerError

from annotation.domain.core import announcements
from annotation.models import Job, Project
from annotation.site.celery import DATA_QUEUE, MODEL_QUEUE, app
from rewardmodel.core.progress import Progress
from rewardmodel.core.validation import storable

STALE_AFTER = timedelta(seconds=30)
RESEND_AFTER = timedelta(seconds=15)
MAX_ATTEMPTS = 3
ACTIVE = (Job.State.QUEUED, Job.State.RUNNING)

logger = logging.getLogger(__name__)


class Superseded(BaseException):
    """The job was cancelled or given to another worker. Like an interrupt, nothing should catch it."""


def enqueue(job: Job) -> Job:
    """Save a new job, and send it to a worker once the transaction commits."""
    job.save()
    transaction.on_commit(lambda: _send(job))
    return job


def queue_of(job: Job) -> str:
    # Helpers would otherwise take every place on the data queue, which labelers depend on.
    return MODEL_QUEUE if job.parent_id or job.lane == Job.Lane.MODEL else DATA_QUEUE


def _send(job: Job) -> None:
    Job.objects.filter(pk=job.pk).update(sent_at=timezone.now())
    try:
        with app.connection_for_write() as broker:
            broker.ensure_connection(max_retries=0)
            app.send_task("stepmark.run_job", [job.pk], queue=queue_of(job), connection=broker, retry=False)
    except BrokerError as error:
        logger.warning("%s will be sent again, since the broker did not answer: %s", job, error)


def claim(job_id: int) -> Job | None:
    """Start the job's next attempt and return the job, or None unless it is queued and its lane is free."""
    now = timezone.now()
    try:
        with transaction.atomic():
            waiting = Job.objects.filter(pk=job_id, state=Job.State.QUEUED)
            if waiting.update(
                state=Job.State.RUNNING, attempt=F("attempt") + 1, started_at=now, heartbeat_at=now
            ):
                return Job.objects.select_related("project").get(pk=job_id)
    except IntegrityError:
        pass
    return None


def _current(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(pk=job.pk, attempt=job.attempt, state=Job.State.RUNNING)


def heartbeat(job: Job) -> bool:
    """Record that the attempt is alive. Return False once it is no longer the job's current one."""
    return bool(_current(job).update(heartbeat_at=timezone.now()))


@transaction.atomic
def _end(job: Job, rows: QuerySet[Job], state: Job.State, **fields: Any) -> None:
    if rows.update(state=state, finished_at=timezone.now(), **fields):
        about = {"job": job.pk, "kind": job.kind, "state": state.value, "error": fields.get("error")}
        logger.info("job ended", extra=about)
        dismiss_helpers(job)
        if state == Job.State.FAILED and job.lane != Job.Lane.OPEN:
            announcements.job_failed(job, fields["error"])


def dismiss_helpers(job: Job) -> None:
    job.helpers.filter(state__in=ACTIVE).update(state=Job.State.CANCELLED, finished_at=timezone.now())
    job.shards.all().delete()


def listed(project: Project) -> QuerySet[Job]:
    return project.jobs.exclude(lane=Job.Lane.OPEN)


def running(project: Project) -> QuerySet[Job]:
    return listed(project).filter(state__in=ACTIVE).order_by("pk")


def finish(job: Job, result: dict[str, Any]) -> None:
    _end(job, _current(job), Job.State.DONE, result=result)


def fail(job: Job, cause: str) -> None:
    _end(job, _current(job), Job.State.FAILED, error=storable(cause))


def cancel(job: Job) -> None:
    _end(job, Job.objects.filter(pk=job.pk, state__in=ACTIVE), Job.State.CANCELLED)


def _logged(message: str) -> Concat:
    line = f"{timezone.localtime():%H:%M:%S}  {storable(message)}\n"
    return Concat("log", Value(line), output_field=TextField())


def recover_stale() -> None:
    """Give up on attempts whose heartbeat stopped, and queue their jobs again a bounded number of times."""
    quiet = Q(heartbeat_at__lt=timezone.now() - STALE_AFTER)
    # A command beats while it waits, too.
    expected = Q(state=Job.State.RUNNING) | Q(state=Job.State.QUEUED, inline=True)
    for job in list(Job.objects.filter(quiet, expected)):
        still_quiet = Job.objects.filter(quiet, expected, pk=job.pk, attempt=job.attempt)
        if job.inline:
            _end(job, still_quiet, Job.State.FAILED, error="The command that ran this job was stopped.")
        else:
            retry(job, "Its worker stopped", rows=still_quiet)


def retry(job: Job, cause: str, advice: str = "", rows: QuerySet[Job] | None = None) -> None:
    """End an attempt that died, and queue another unless there have been enough."""
    rows = _current(job) if rows is None else rows
    if job.attempt >= MAX_ATTEMPTS:
        _end(job, rows, Job.State.FAILED, error=f"{cause} {job.attempt} times.{advice}")
    else:
        rows.update(state=Job.State.QUEUED, sent_at=None, log=_logged(f"{cause}. The job will start again."))


def sweep() -> None:
    recover_stale()
    unsent = Q(sent_at=None) | Q(sent_at__lt=timezone.now() - RESEND_AFTER)
    for job in list(Job.objects.filter(unsent, state=Job.State.QUEUED, inline=False).order_by("pk")):
        _send(job)


class Attempt(Progress):
    """One run of a job, through which it reports progress and writes. `echo` gets the reports too."""

    def __init__(self, job: Job, echo: Progress | None = None) -> None:
        self.job = job
        self._echo = echo or Progress()
        self._stage = ""
        self._written_at = 0.0

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._echo.advance(stage, done, total)
        if stage != self._stage or time.monotonic() - self._written_at > 0.5:
            self._stage, self._written_at = stage, time.monotonic()
            self._write(stage=stage, done=done, total=total)

    def log(self, message: str) -> None:
        self._echo.log(message)
        self._write(log=_logged(message))

    def keep(self, result: dict[str, Any]) -> None:
        """Store the result so far, so that the job's page can link to it if the rest is never done."""
        self._write(result=result)

    def nothing_to_do(self, reason: str) -> None:
        """Say why the job changes nothing. Its page then shows that in place of "Done"."""
        self._echo.log(reason)
        self._write(idle_reason=reason)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that happens only if this attempt is current, and keeps it so until it ends."""
        with transaction.atomic():
            self._write()
            yield

    def _write(self, **fields: Any) -> None:
        if not _current(self.job).update(heartbeat_at=timezone.now(), **fields):
            raise Superseded
