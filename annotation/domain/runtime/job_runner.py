"""Running a claimed job: on a worker in a process of its own, or inline in a command."""

import _thread
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from annotation.domain.core import disk, projects, uploads
from annotation.domain.housekeeping import project_deletion
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt, Superseded
from annotation.domain.jobs.job_types import JobType, Parameters, Result
from annotation.domain.runtime import job_catalog
from annotation.models import Job, Project, Upload
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress

HEARTBEAT_SECONDS = 1.0
OUTAGE = (OperationalError, InterfaceError)
KILLED_ADVICE = " The usual cause is too little memory: choose a smaller model, or a lower token limit."

logger = logging.getLogger(__name__)


def execute(job: Job, echo: Progress | None = None) -> Result:
    """Do the work in this process and record how it ended. Failures are raised as well."""
    try:
        job_type = job_catalog.type_of(job)
        result = job_type.run(Attempt(job, echo), job_type.parameters_of(job))
    except Refusal as refusal:
        job_queue.fail(job, str(refusal))
        raise
    except Exception as error:
        if disk_full := disk.explain(error):
            job_queue.fail(job, disk_full)
        # On a worker, `run_in_subprocess` starts it again.
        elif job.inline or not isinstance(error, OUTAGE):
            job_queue.fail(job, f"{type(error).__name__}: {error}")
        raise
    job_queue.finish(job, result)
    # After a failure the file stays, since the admin may want it read another way.
    if job.upload_id and not job_type.keeps_upload and not _taken_away(job):
        uploads.discard(Upload.objects.filter(pk=job.upload_id))
    return result


@contextmanager
def _heartbeat(job: Job, on_lost: Callable[[], None]) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        try:
            while not over.wait(HEARTBEAT_SECONDS):
                try:
                    if not job_queue.heartbeat(job) and _taken_away(job) and not over.is_set():
                        return on_lost()
                except DatabaseError as error:
                    logger.warning("No heartbeat for %s: %s", job, error)
                    connection.close()
        finally:
            connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def _taken_away(job: Job) -> bool:
    """Whether the attempt was cancelled or given to another worker, as opposed to having ended."""
    ended = (Job.State.DONE, Job.State.FAILED)
    return not Job.objects.filter(pk=job.pk, attempt=job.attempt, state__in=ended).exists()


def run_in_subprocess(job_id: int) -> None:
    """Run a job in a fresh process, which frees its memory, can be killed, and may have children."""
    job = job_queue.claim(job_id)
    if job is None:
        return
    project_deletion.forget_local_copies()
    command = [sys.executable, "-P", "-m", "annotation.site.cli", "runjob", str(job.pk), str(job.attempt)]
    # This connection would not survive a restart of the database, and is not needed until the job is over.
    connection.close()
    # The child exits when this pipe closes, so it cannot outlive a worker that is killed.
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child, _heartbeat(job, child.kill):
        status = child.wait()
    if status == -signal.SIGKILL:
        job_queue.retry(job, "Its process was killed", KILLED_ADVICE)
    elif status == os.EX_TEMPFAIL:
        job_queue.retry(job, "The database failed it", " See the worker's log.")
    elif status != -signal.SIGTERM:
        # Does nothing if the job recorded its own end. After a shutdown the scheduler starts it again.
        job_queue.fail(job, f"The job's process ended with status {status}. See the worker's log.")


def run_inline(
    job_type: JobType[Parameters], project: Project, parameters: Parameters, echo: Progress | None = None
) -> Result:
    """Run a job here and now, with no broker. It shows on the jobs page, and Ctrl-C cancels it."""
    if not job_type.in_archive:
        projects.require_not_archived(project)
    row = job_type.build(project, parameters, inline=True)
    row.save()
    try:
        while (job := job_queue.claim(row.pk)) is None:
            if not Job.objects.filter(pk=row.pk, state=Job.State.QUEUED).update(heartbeat_at=timezone.now()):
                raise Superseded
            (echo or Progress()).advance("Waiting for another job of this project")
            job_queue.recover_stale()
            time.sleep(0.5)
        with _heartbeat(job, _thread.interrupt_main):
            return execute(job, echo)
    except (KeyboardInterrupt, Superseded):
        with suppress(DatabaseError):
            job_queue.cancel(row)
        raise Refusal("Cancelled.") from None
