"""Sharing one job's work between any number of workers.

The job cuts its work into shards, and takes them one by one itself, so it needs no other worker to finish.
It also queues a helper, which queues the next for as long as shards are free. A shard is free again as soon
as the attempt that holds it is over.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from django.db.models import F, QuerySet, Sum

from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Job, Shard

# Does what is left of a shard's items, and says now and then how many more units are done.
Do = Callable[[list[Any]], Iterator[int]]
Opener = Callable[[Attempt, dict[str, Any]], AbstractContextManager[Do]]


def share(
    attempt: Attempt,
    helper: Job.Kind,
    opener: Opener,
    parameters: dict[str, Any],
    shards: Sequence[list[Any]],
    stage: str,
    total: int,
) -> None:
    job = attempt.job
    with attempt.writing():
        job_queue.dismiss_helpers(job)
        Shard.objects.bulk_create((Shard(job=job, items=items) for items in shards), batch_size=100)

    def report() -> None:
        attempt.advance(stage, job.shards.aggregate(done=Sum("done", default=0))["done"], total)

    with ExitStack() as opened:
        do = None
        while job.shards.filter(finished=False).exists():
            report()
            if (shard := _claim(attempt, job)) is None:
                time.sleep(0.5)
                continue
            if do is None:
                _recruit(job, helper, parameters)
                do = opened.enter_context(opener(attempt, parameters))
            _work(attempt, shard, do, report)
    with attempt.writing():
        job_queue.dismiss_helpers(job)


def help_with(opener: Opener) -> Callable[[Attempt], dict[str, Any]]:
    """A helper's handler. If it fails, its shard goes back to the others."""

    def handler(attempt: Attempt) -> dict[str, Any]:
        helper, taken = attempt.job, 0
        if helper.parent and _free(helper.parent).exists():
            with opener(attempt, helper.parameters) as do:
                # Only now, or a worker that cannot load the model would call itself again and again.
                _recruit(helper.parent, Job.Kind(helper.kind), helper.parameters)
                while shard := _claim(attempt, helper.parent):
                    _work(attempt, shard, do, lambda: attempt.advance("Helping"))
                    taken += 1
        return {"shards": taken}

    return handler


def _free(job: Job) -> QuerySet[Shard]:
    held = job.shards.filter(holder__state=Job.State.RUNNING, holder__attempt=F("attempt"))
    return job.shards.filter(finished=False).exclude(pk__in=held.values("pk"))


def _recruit(job: Job, kind: Job.Kind, parameters: dict[str, Any]) -> None:
    # A command runs without a broker.
    if not job.inline and _free(job).exists() and not job.helpers.filter(state=Job.State.QUEUED).exists():
        job_queue.enqueue(job.project, kind, Job.Lane.OPEN, parameters, None, parent=job)


def _claim(attempt: Attempt, job: Job) -> Shard | None:
    while shard := _free(job).order_by("pk").first():
        with attempt.writing():
            unchanged = Shard.objects.filter(pk=shard.pk, holder=shard.holder_id, attempt=shard.attempt)
            if unchanged.filter(finished=False).update(holder=attempt.job, attempt=attempt.job.attempt):
                return shard
    return None


def _work(attempt: Attempt, shard: Shard, do: Do, report: Callable[[], None]) -> None:
    row = Shard.objects.filter(pk=shard.pk)
    for units in do(shard.items):
        if units:
            row.update(done=F("done") + units)
        report()
    with attempt.writing():
        row.update(finished=True)
