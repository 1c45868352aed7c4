"""An import that was cancelled, or whose process was killed, has no effect."""

import re
from unittest.mock import Mock

import pytest
from django.core.management import call_command

from annotation.domain.exchange import importing, unpublished
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches
from annotation.management.base import TerminalProgress
from annotation.models import Annotation, Import, ModelVersion, Problem, Project, Solution
from tests.world import sums, write_rows

TEXT = {"problem": "p", "completion": "one\ntwo\n\nthree"}
IN_LINES = {"problem": "p", "steps": ["one", "two", "three"]}


def kill_an_import(world, rows):
    """Leave its rows and its job as `kill -9` does, since nothing here cleans up after the interrupt."""
    with pytest.raises(KeyboardInterrupt):
        world.load_while([*rows, {"problem": "last"}], Mock(side_effect=KeyboardInterrupt), after=len(rows))
    return world.project.jobs.latest("pk")


def test_nothing_that_users_see_changes(world):
    world.load(sums(5))
    browser, api = world.client(world.admin), world.api(world.admin)

    def seen():
        pages = [browser.get(world.url(name)).text for name in ("solutions", "models", "review", "export")]
        return (
            [re.sub(r'value="[^"]{20,}"|data-csrf="\w+"|"X-CSRFToken": "\w+"', "", page) for page in pages],
            [api.get(route).json() for route in ("status", "models", "labels", "solutions")],
            batches.pool(world.project).count(),
            world.exported("native"),
        )

    before = seen()
    job_queue.cancel(kill_an_import(world, sums(7, ratings=[-1], step_scores=[0.1] * 3, correct=False)))
    assert Annotation.objects.count() == 7
    assert seen() == before
    assert world.batch().tasks.count() == 5


def test_a_re_split_takes_no_notice_of_it(world):
    world.load([TEXT])
    job_queue.cancel(kill_an_import(world, [IN_LINES | {"ratings": [-1]}]))
    world.configure(split_by="lines")
    assert world.run("resplit") == {"changed": 1}
    assert batches.pool(world.project).count() == 1
    assert world.load(sums(1))["solutions"] == 1


def test_duplicates_that_an_earlier_release_linked_to_it_are_linked_anew(world):
    world.load([IN_LINES] * 2)
    job_queue.cancel(kill_an_import(world, [IN_LINES] * 3))
    Solution.objects.update(duplicate_of=None)
    Solution.objects.of(world.project).update(duplicate_of=Solution.objects.latest("pk"))
    world.run(unpublished.DISCARD.name)
    first, second = world.solutions()
    assert (first.duplicate_of, second.duplicate_of) == (None, first)


def test_the_scheduler_has_its_rows_deleted_once_its_job_is_over(world):
    job = kill_an_import(world, sums(2, ratings=[-1], score=1))
    unpublished.sweep()
    assert world.project.jobs.count() == 1
    job_queue.fail(job, "The command that ran this job was stopped.")
    unpublished.sweep()
    unpublished.sweep()
    assert world.run_queued() == [{"imports": 1}]
    for table in (Import, Problem, Solution, Annotation, ModelVersion):
        assert not table._base_manager.exists()


def test_ctrl_c_leaves_neither_rows_nor_the_project_that_was_made_for_them(db, tmp_path, monkeypatch):
    def interrupt(self, stage, done=0, total=0):
        if stage == "Grading and storing" and done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(importing, "CHUNK", 1)
    monkeypatch.setattr(TerminalProgress, "advance", interrupt)
    with pytest.raises(SystemExit, match="Cancelled"):
        call_command("import", write_rows(tmp_path / "rows.jsonl", sums(3, ratings=[-1])), project="new")
    assert (Project.objects.count(), Solution.objects.count()) == (0, 0)
