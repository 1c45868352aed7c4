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
from typing import Any

from django.db import Error as DatabaseError
from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from annotation.domain.corpus import grading, resplitting
from annotation.domain.exchange import fetching, importing, previewing, releases
from annotation.domain.generation import autolabeling, candidates, sampling
from annotation.domain.jobs import job_queue, shards
from annotation.domain.jobs.job_queue import Attempt, Superseded
from annotation.domain.learning import evaluating, registry, scoring, training
from annotation.domain.loop import batch_selection, retraining, studying
from annotation.models import Job, Project
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress

Handler = Callable[[Attempt], dict[str, Any]]

HEARTBEAT_SECONDS = 1.0
OUTAGE = (OperationalError, InterfaceError)
KILLED_ADVICE = " The usual cause is too little memory: choose a smaller model, or a lower token limit."
HANDLERS: dict[str, Handler] = {
    Job.Kind.IMPORT: importing.import_file,
    Job.Kind.PREVIEW_IMPORT: previewing.preview,
    Job.Kind.FETCH: fetching.fetch,
    Job.Kind.RELEASE: releases.freeze,
    Job.Kind.STUDY: studying.study,
    Job.Kind.STUDY_SHARDS: shards.help_with(studying.performer),
    Job.Kind.GRADE: grading.grade_pending,
    Job.Kind.RESPLIT: resplitting.resplit,
    Job.Kind.RETRAIN: retraining.retrain,
    Job.Kind.TRAIN: training.train,
    Job.Kind.SCORE: scoring.score_project,
    Job.Kind.TRY: scoring.score_pasted,
    Job.Kind.EVALUATE: evaluating.evaluate,
    Job.Kind.ADD_MODEL: registry.add_named,
    Job.Kind.AUTOLABEL: autolabeling.autolabel,
    Job.Kind.SAMPLE: sampling.sample,
    Job.Kind.CANDIDATES: candidates.sample,
    Job.Kind.SCORE_SHARDS: shards.help_with(scoring.scorer),
    Job.Kind.SAMPLE_SHARDS: shards.help_with(sampling.sampler),
    Job.Kind.PREVIEW_BATCH: batch_selection.preview,
    Job.Kind.BATCH: batch_selection.open_batch,
}

logger = logging.getLogger(__name__)


def execute(job: Job, echo: Progress | None = None, handler: Handler | None = None) -> dict[str, Any]:
    """Do the work in this process and record how it ended. Failures are raised as well."""
    try:
        result = (handler or HANDLERS[job.kind])(Attempt(job, echo))
    except Refusal as refusal:
        job_queue.fail(job, str(refusal))
        raise
    except Exception as error:
        # On a worker, `run_in_subprocess` starts it again.
        if job.inline or not isinstance(error, OUTAGE):
            job_queue.fail(job, f"{type(error).__name__}: {error}")
        raise
    job_queue.finish(job, result)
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
    """Whether the attempt is over for another reason than that it came to its own end."""
    ended = (Job.State.DONE, Job.State.FAILED)
    return not Job.objects.filter(pk=job.pk, attempt=job.attempt, state__in=ended).exists()


def run_in_subprocess(job_id: int) -> None:
    """A fresh process gives its memory back, can be killed at once, and may start processes of its own."""
    job = job_queue.claim(job_id)
    if job is None:
        return
    command = [sys.executable, "-P", "-m", "annotation.site.cli", "runjob", str(job.pk), str(job.attempt)]
    # It would not last through a restart of the database, and is not needed until the job is over.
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
    project: Project,
    kind: Job.Kind,
    lane: Job.Lane,
    parameters: dict[str, Any],
    echo: Progress | None = None,
    handler: Handler | None = None,
) -> dict[str, Any]:
    """Run a job here and now, with no broker. It shows on the jobs page, and Ctrl-C cancels it."""
    row = Job.objects.create(project=project, kind=kind, lane=lane, parameters=parameters, inline=True)
    try:
        while (job := job_queue.claim(row.pk)) is None:
            if not Job.objects.filter(pk=row.pk, state=Job.State.QUEUED).update(heartbeat_at=timezone.now()):
                raise Superseded
            (echo or Progress()).advance("Waiting for another job of this project")
            job_queue.recover_stale()
            time.sleep(0.5)
        with _heartbeat(job, _thread.interrupt_main):
            return execute(job, echo, handler)
    except (KeyboardInterrupt, Superseded):
        with suppress(DatabaseError):
            job_queue.cancel(row)
        raise Refusal("Cancelled.") from None
