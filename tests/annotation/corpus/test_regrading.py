import json
from io import StringIO

import pytest
from django.core.management import call_command

from annotation.domain.corpus import corrections, regrading
from annotation.domain.jobs import job_queue
from annotation.domain.loop import overview
from annotation.models import Job, Solution
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade


def rows(*completions, **more):
    return [{"problem": "p", "answer": "4", "completion": text, **more} for text in completions]


def stored(world):
    return [(s.given_answer, s.grade, s.grade_source) for s in world.solutions()]


def logged(world):
    return [event.text for event in world.project.events.filter(kind="correction")]


def test_a_preview_changes_nothing_and_its_button_does_what_it_showed(world):
    world.load(rows("Add.\nOUT>> 4", "Add.\nOUT>> 5", "#### 4"))
    world.configure(answer_marker="OUT>>")
    before, client = stored(world), world.client(world.admin)
    assert before[:2] == [("", "undecided", "grader")] * 2

    page = client.post(world.url("regrade")).url
    [preview] = world.run_queued()
    assert (stored(world), logged(world)) == (before, [])
    assert 'name="apply"' in client.get(page).text
    assert 'name="apply"' not in world.client(world.researcher).get(page).text

    page = client.post(world.url("regrade"), {"apply": "1"}).url
    assert world.run_queued() == [preview]
    assert "What changed" in client.get(page).text
    assert stored(world) == [("4", "correct", "grader"), ("5", "wrong", "grader"), before[2]]
    assert logged(world) == [
        "Graded again. 2 of 3 grades changed: 1 from undecided to correct, 1 from undecided to wrong."
    ]


def test_repeating_it_says_that_nothing_changes_and_clearing_the_marker_undoes_it(world):
    world.configure(answer_marker="OUT>>")
    world.load(rows("OUT>> 4"))
    assert stored(world) == [("4", "correct", "grader")]
    assert world.run("regrade")["changed"] == 0
    assert "No grade or final answer changes" in world.project.jobs.latest("pk").idle_reason
    assert logged(world) == []
    world.configure(answer_marker="")
    world.run("regrade")
    assert stored(world) == [("", "undecided", "grader")]


def test_corrections_imported_grades_and_stated_answers_stay(world):
    world.load(
        rows("One.\nOUT>> 4")
        + rows("Two.\nOUT>> 4", correct=False)
        + rows("Is it 4? No.\nOUT>> 5", given_answer="4")
        + rows("Cut.\nOUT>> 4", truncated=True)
    )
    corrections.set_grade(world.solutions()[0], Grade.WRONG)
    world.configure(answer_marker="OUT>>")
    result = world.run("regrade")
    assert stored(world) == [
        ("", "wrong", "admin"),
        ("4", "wrong", "imported"),
        ("4", "correct", "grader"),
        ("", "undecided", "grader"),
    ]
    counts = [
        result[key] for key in ("changed", "answers_only", "kept_admin", "kept_imported", "imported_differ")
    ]
    assert counts == [0, 1, 1, 1, 1]


def test_a_newly_found_answer_takes_an_admins_ruling_on_that_answer(world):
    world.load(rows("#### four", "OUT>> four"))
    corrections.set_grade(world.solutions()[0], Grade.CORRECT)
    world.configure(answer_marker="OUT>>")
    world.run("regrade")
    assert stored(world) == [("four", "correct", "admin")] * 2


def test_what_the_first_release_misread_is_mended_and_its_task_withdrawn(world):
    world.load(rows("So \\boxed{4}.\nA common slip is to think the answer is 20.", score=1))
    Solution.objects.update(given_answer="20", grade=Grade.WRONG, answer_found=False)
    world.batch(1)
    assert overview.open_tasks(world.project) == 1
    world.run("regrade")
    assert (stored(world), overview.open_tasks(world.project)) == ([("4", "correct", "grader")], 0)


def test_with_grading_off_only_the_answers_are_found(world):
    world.configure(grades_answers=False)
    world.load(rows("OUT>> 4"))
    world.configure(answer_marker="OUT>>")
    world.run("regrade")
    assert stored(world) == [("4", "undecided", "pending")]


def run_while(world, monkeypatch, interfere):
    """Grade a solution at a time, and call `interfere` with the job when the first is done."""

    class Meanwhile(Progress):
        def advance(self, stage, done=0, total=0):
            if done == 1:
                interfere(job)

    world.load(rows("One.\nOUT>> 4", "Two.\nOUT>> 4"))
    world.configure(answer_marker="OUT>>")
    monkeypatch.setattr(regrading, "CHUNK", 1)
    job = world.start("regrade")
    return regrading.REGRADE.run(job_queue.Attempt(job, Meanwhile()), regrading.NoParameters())


def test_a_correction_that_is_made_meanwhile_stays(world, monkeypatch):
    result = run_while(world, monkeypatch, lambda _: corrections.set_grade(world.solutions()[0], Grade.WRONG))
    assert (result["changed"], stored(world)) == (1, [("", "wrong", "admin"), ("4", "correct", "grader")])


def test_a_cancelled_job_changes_nothing(world, monkeypatch):
    with pytest.raises(job_queue.Superseded):
        run_while(world, monkeypatch, job_queue.cancel)
    assert (stored(world), logged(world)) == ([("", "undecided", "grader")] * 2, [])


@pytest.mark.django_db(transaction=True)
def test_the_command_changes_grades_only_with_yes(world):
    world.load(rows("OUT>> 4"))
    world.configure(answer_marker="OUT>>")
    for flags, grade in (((), "undecided"), (("--yes",), "correct")):
        call_command("regrade", "--project", world.project.slug, "--json", *flags, stdout=(out := StringIO()))
        result = json.loads(out.getvalue())
        assert (result["changed"], result["applied"], world.solutions()[0].grade) == (1, bool(flags), grade)


def test_the_api_previews_and_grades(world):
    world.load(rows("OUT>> 4"))
    world.configure(answer_marker="OUT>>")
    for route, grade in (("regrade/preview", "undecided"), ("regrade", "correct")):
        job = world.api(world.admin).post(route).json()["job"]
        world.run_queued()
        assert (Job.objects.get(pk=job).result["changed"], world.solutions()[0].grade) == (1, grade)
