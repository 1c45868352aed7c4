"""Shards, with the helpers run by hand at the moments that matter."""

from contextlib import contextmanager

import pytest

from annotation.domain.jobs import job_queue, shards
from annotation.domain.jobs.job_queue import Attempt, Superseded
from annotation.domain.jobs.job_types import NoParameters
from annotation.models import Job, Shard


def share(world, on_item, items="abcd"):
    """Who did each item. `on_item` may act as another worker while one is being done."""
    done = []

    @contextmanager
    def opener(attempt, parameters):
        def do(items):
            for item in items:
                on_item(item, attempt, run_helper)
                done.append((item, "helper" if attempt.job.parent_id else "owner"))
                yield 1

        yield do

    work = shards.ShardedWork("score-shards", "Help to score", NoParameters, opener)

    def run_helper():
        helper = job_queue.claim(Job.objects.get(state="queued").pk)
        job_queue.finish(helper, work.run(Attempt(helper), NoParameters()))

    owner = Attempt(world.start("score", Job.Lane.MODEL))
    work.share(owner, NoParameters(), [[item] for item in items], "Working", len(items))
    assert not Shard.objects.exists()
    assert list(Job.objects.filter(state__in=job_queue.ACTIVE)) == [owner.job]
    return done


def test_a_job_needs_no_helper_to_finish(world):
    assert share(world, lambda *_: None) == [(item, "owner") for item in "abcd"]
    assert [job.kind for job in job_queue.listed(world.project)] == ["score"]


def test_each_helper_calls_the_next_and_no_shard_is_done_twice(world):
    done = share(world, lambda item, attempt, run_helper: item in "ab" and run_helper())
    assert done == [("c", "helper"), ("d", "helper"), ("b", "helper"), ("a", "owner")]
    assert Job.objects.filter(kind="score-shards", state="done").count() == 2


def test_a_shard_whose_helper_died_goes_back_and_that_helper_writes_no_more(world):
    def on_item(item, attempt, run_helper):
        if item == "a":
            with pytest.raises(Superseded):
                run_helper()
        elif attempt.job.parent_id:
            job_queue.retry(attempt.job, "Its worker stopped")

    assert [item for item, who in share(world, on_item) if who == "owner"] == list("abcd")


def test_cancelling_a_job_stops_its_helpers(world):
    with pytest.raises(Superseded):
        share(world, lambda item, attempt, _: job_queue.cancel(attempt.job))
    assert list(Job.objects.values_list("state", flat=True)) == ["cancelled"] * 2
