"""Exports and releases while people go on labeling."""

import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from annotation.domain.core import moments
from annotation.domain.corpus import corrections
from annotation.domain.exchange import exporting, releases
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import submitting
from annotation.domain.runtime import job_runner
from rewardmodel.core.progress import Progress
from tests.world import sums

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def work(world, monkeypatch):
    """A function in which another thread corrects a label, makes a new one and changes an answer."""
    monkeypatch.setattr(moments, "BLOCK", 1)
    world.load(sums(4))
    world.batch(overlap=2)
    first = world.label(world.labeler)
    world.label(world.labeler)

    def go_on():
        submitting.correct(first.lease, {"ratings": [-1]})
        world.label(world.teammate, [0, -1])
        corrections.set_answer(world.solutions()[-1].problem, "0")
        connection.close()

    def in_another_thread():
        with ThreadPoolExecutor(1) as thread:
            thread.submit(go_on).result()

    return in_another_thread


def test_a_native_export_is_the_data_as_it_was_at_its_first_row(world, work):
    before = world.exported("native")
    records = exporting.records(world.project, exporting.Options(format="native"))
    first = next(records)
    work()
    # The connection that the export was started from is free to write.
    world.label(world.teammate)
    assert first + "".join(records) == before != world.exported("native")


def test_a_release_and_its_card_are_of_one_moment(world, work):
    before, pending = world.exported(), [work]

    class Meanwhile(Progress):
        def advance(self, stage, done=0, total=0):
            if done and pending:
                pending.pop()()

    job = releases.start(world.admin, "v1", releases.Options())
    job_runner.execute(job_queue.claim(job.pk), Meanwhile())
    release = world.project.releases.get()
    with zipfile.ZipFile(release.file.path) as archive:
        assert archive.read("data/train.jsonl").decode() == before
    assert len(world.export()) == 3
    for fact in ("6 positive, 0 neutral, 0 negative", "| People | 2 |", "agreement was not measured"):
        assert fact in release.card
