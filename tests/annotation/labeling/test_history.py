"""My work, and a labeler's pages for their earlier tasks."""

import csv
import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils.html import strip_tags

from annotation.domain.labeling import leasing, submitting
from annotation.models import Annotation, Lease
from tests.world import sums

NOTED = [{"ratings": [1], "flags": [0], "note": "odd units"}, {"ratings": [-1]}]


def words(html):
    return " ".join(strip_tags(html.replace("<p", " <p")).split())


def history(world):
    page = world.client(world.labeler).get(world.url("my-work")).text
    return re.findall(r"<tr>.*?</tr>", page.partition('aria-label="History"')[2], re.S)[1:]


def page_of(world, lease):
    return world.client(world.labeler).get(reverse("lease", args=[lease.pk])).text


def age(days):
    Annotation.objects.update(created_at=F("created_at") - timedelta(days=days))


def test_my_work_shows_skips_flags_notes_and_corrections(world):
    world.load(sums(3))
    world.batch()
    skipped = world.take(world.labeler)
    leasing.skip(skipped)
    world.label(world.labeler, steps=NOTED, comment="a hard one")
    corrected = world.label(world.labeler, [-1]).lease
    submitting.correct(corrected, {"ratings": [1, 1, 1]})
    latest, noted, first = map(words, history(world))
    assert "No error Corrected" in latest
    assert "a hard one Step 1: odd units Error at step 2 ⚑ Flagged 1 note" in noted
    assert "Skipped" in first
    assert "You skipped this task" in page_of(world, skipped)
    assert "a correction of “Error at step 1”." in page_of(world, corrected)


@pytest.mark.parametrize("days", [0, 2])
@pytest.mark.parametrize("done", ["skip", "label", "correct", "report", "lapse"])
def test_a_gold_task_reads_like_any_other(world, days, done):
    world.make_gold(1, "hidden", start=7)
    world.load(sums(6))
    world.batch()
    real = world.take(world.labeler)
    leasing.end(real, Lease.State.LAPSED)
    question = world.project.gold.get()
    task = question.tasks.create(
        batch=real.task.batch, problem=question.solution.problem, solution=question.solution
    )
    hidden = Lease.objects.create(
        member=world.labeler, task=task, slot=real.slot, state=Lease.State.LAPSED, instructions_version=0
    )
    for lease in (real, hidden):
        if done == "skip":
            leasing.skip(lease)
        elif done == "report":
            submitting.submit(lease, {"finish_reason": "bad_problem", "comment": "broken"})
        elif done != "lapse":
            submitting.submit(lease, {"steps": NOTED})
        if done == "correct":
            submitting.correct(lease, {"ratings": [1, 1, 1]})
    age(days)

    def masked(html):
        """Without what differs between any two tasks: ids, tokens, numbers and times."""
        html = re.sub(r"[\w-]{30,}", "", html)
        return re.sub(r"\bnow\b|\b(?:a|\d+)\sseconds?\sago|\d+", "", html)

    assert masked(page_of(world, real)) == masked(page_of(world, hidden))
    rows = list(map(masked, history(world)))
    assert rows == ([] if done == "lapse" else [rows[0]] * 2)


def test_a_note_on_an_alternative_stays_with_it_on_pages_and_in_exports(world):
    world.load(
        [{"problem": "p", "steps": [text], "score": score} for text, score in (("Left", 1), ("Right", 0))]
    )
    world.batch(size=1, alternatives=True)
    label = world.label(world.labeler, steps=[{"ratings": [-1, 1], "notes": ["", "much better"]}])
    rows = csv.DictReader(world.exported("csv").splitlines())
    assert [(row["text"], row["note"]) for row in rows] == [("Left", ""), ("Right", "much better")]
    assert "Step 1, alternative 1: much better" in words(history(world)[0])
    browsed = world.client(world.admin).get(world.url("solution", label.solution_id)).text
    assert "Right much better" in words(browsed)
    age(2)
    assert "Right much better" in words(page_of(world, label.lease))
