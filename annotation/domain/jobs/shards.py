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
from annotation.domain.jobs.job_types import JobType, Parameters, Result
from annotation.models import Job, Shard

# Does what is left of a shard's items, and says now and then how many more units are done.
Do = Callable[[list[Any]], Iterator[int]]


class ShardedWork(JobType[Parameters]):
    """Declares work that can be shared, and the kind of job that helps with it.

    `open` gets ready for the work, by loading a model for instance, and gives the function that does it.
    """

    def __init__(
        self,
        name: str,
        title: str,
        parameters: type[Parameters],
        open: Callable[[Attempt, Parameters], AbstractContextManager[Do]],
    ) -> None:
        super().__init__(name, title, parameters, self.help, Job.Lane.OPEN)
        self.open = open

    def share(
        self, attempt: Attempt, parameters: Parameters, shards: Sequence[list[Any]], stage: str, total: int
    ) -> None:
        """Work through the shards, with any helpers that come, and return when all are finished."""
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
                    self._recruit(attempt, job, parameters)
                    do = opened.enter_context(self.open(attempt, parameters))
                _work(attempt, shard, do, report)
        with attempt.writing():
            job_queue.dismiss_helpers(job)

    def help(self, attempt: Attempt, parameters: Parameters) -> Result:
        """Work through shards of the parent job. If a helper fails, its shard goes back to the others."""
        parent, taken = attempt.job.parent, 0
        if parent and _free(parent).exists():
            with self.open(attempt, parameters) as do:
                # The next helper is called only now. Otherwise a worker that cannot load the model would
                # call itself again and again.
                self._recruit(attempt, parent, parameters)
                while shard := _claim(attempt, parent):
                    _work(attempt, shard, do, lambda: attempt.advance("Helping"))
                    taken += 1
        return {"shards": taken}

    def _recruit(self, attempt: Attempt, job: Job, parameters: Parameters) -> None:
        # A command runs without a broker.
        if not job.inline and _free(job).exists() and not job.helpers.filter(state=Job.State.QUEUED).exists():
            with attempt.writing():
                self.enqueue(job.project, parameters, parent=job)


def _free(job: Job) -> QuerySet[Shard]:
    held = job.shards.filter(holder__state=Job.State.RUNNING, holder__attempt=F("attempt"))
    return job.shards.filter(finished=False).exclude(pk__in=held.values("pk"))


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
            with attempt.writing():
                row.update(done=F("done") + units)
        report()
    with attempt.writing():
        row.update(finished=True)
