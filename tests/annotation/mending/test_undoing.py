from unittest.mock import patch

import pytest

from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.corpus import corrections, verdicts
from annotation.domain.exchange import unpublished
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import gold, review, submitting
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.loop import batch_selection
from annotation.models import Annotation, Gold, ImportJournal, Job, Problem, Restatement, Solution
from tests.world import execute, problems, sums


def test_the_page_says_what_goes_and_the_same_file_imports_again(world, state, logged):
    before, rows = state(), sums(3, ratings=[1, -1], step_scores=[0.9, 0.2, 0.1])
    first, client = world.load([*rows, {"id": 1}], skip_bad_rows=True), world.client(world.admin)
    rejects = world.project.imports.get().rejects
    page = client.get(world.url("undo-import", first["import"]))
    assert page.context["going"] == [("Problems", 3, 0), ("Solutions", 3, 0), ("Imported labels", 3, 0)]

    job = client.post(world.url("undo-import", first["import"])).url
    world.run_queued()
    assert "What goes: 3 problems, 3 solutions and 3 labels." in client.get(job).text
    assert state() == before
    assert not rejects.storage.exists(rejects.name)
    assert [line.split()[0] for line in logged("import")] == ["Imported", "Undid"]
    assert world.load(rows)["annotations"] == 3
    with pytest.raises(NotFound, match="undone already"):
        world.run("undo-import", origin=first["import"])


def test_peoples_labels_need_a_choice_and_can_be_kept_and_deleted_later(world, state, undo):
    before, report = state(), world.load(sums(4))
    world.batch()
    label, in_hand = world.label(world.labeler), world.take(world.teammate)
    exported, api = world.exported(), world.api(world.admin)
    route = f"imports/{report['import']}/undo"
    assert api.get(route).json()["work_at_stake"] == {
        "labels made here": 1,
        "tasks that labelers have begun": 1,
    }
    assert api.post(route).status_code == 409

    assert api.post(route, work="keep").status_code == 202
    [result] = world.run_queued()
    assert {s.pk for s in world.solutions()} == {label.solution_id, in_hand.task.solution_id}
    assert (world.exported(), world.project.slots.count()) == (exported, 2)
    assert submitting.submit(in_hand, {"ratings": [-1]}).counted

    assert undo({"import": result["kept_as"]}, work="delete")["work_deleted"] == {"labels made here": 2}
    assert state() == before


def test_work_that_came_after_the_admin_looked_is_not_deleted(world):
    report, client = world.load(sums(3)), world.client(world.admin)
    world.batch()
    world.label(world.labeler)
    client.post(world.url("undo-import", report["import"]), {"work": "delete", "work_seen": 1})
    world.label(world.teammate)
    with pytest.raises(Conflict, match="more work has been done"):
        world.run_queued()
    page = client.post(world.url("undo-import", report["import"]), {"work": "delete", "work_seen": 1})
    assert "more work has been done" in page.text
    assert 'name="work_seen" value="2"' in page.text
    assert len(world.export()) == 2


def test_problems_that_a_model_trained_on_can_be_kept_out_of_test(world, undo):
    rows = sums(2, ratings=[1, -1])
    report, model = world.load(rows), world.train()
    with pytest.raises(Conflict, match="trained or tuned on: 2"):
        undo(report)
    result = undo(report, trained="keep")
    assert (result["models"], result["problems"], world.solutions()) == ([model.pk], 0, [])
    world.load(rows, split="test")
    assert set(Problem.objects.values_list("split", flat=True)) == {"train"}


def test_a_corrected_file_takes_over_from_the_wrong_one(world, undo):
    wrong = world.load([row | {"answer": "0"} for row in sums(2, step_scores=[0.1] * 3)])
    world.load(sums(3, step_scores=[0.9] * 3), split="test")
    result = undo(wrong)
    assert result["passed_on"] == {"problems": 2, "solutions": 2, "annotations": 0}
    assert [
        (row["answer"], row["split"], row["correct"], row["step_scores"]) for row in world.export("solutions")
    ] == [(str(n + 5), "test", True, [0.9] * 3) for n in range(3)]


def test_the_same_file_sent_twice_does_not_keep_its_rows(world, undo):
    first = world.load(sums(2))
    world.load(sums(2))
    assert undo(first)["solutions"] == 2


def test_an_answer_that_an_admin_corrected_since_stays(world, undo):
    world.load([row | {"answer": None} for row in sums(2)])
    answers = world.load(problems(2))
    corrections.set_answer(world.solutions()[0].problem, "7")
    undo(answers)
    assert [(s.problem.answer, s.grade) for s in world.solutions()] == [("7", "wrong"), ("", "undecided")]


def test_tasks_that_a_files_outcomes_withdrew_come_back(world, state, undo):
    world.load(sums(2, correct=False, step_scores=[0.9] * 3))
    world.batch(strategy="convincing-wrong")
    before, report = state(), world.load(sums(2, correct=True))
    assert (before["status"]["open_tasks"], state()["status"]["open_tasks"]) == (2, 0)
    undo(report)
    assert state() == before


def test_replaced_labels_come_back_only_with_the_last_replacement_gone(world, undo):
    def first_errors():
        return list(Annotation.objects.filter(superseded=False).values_list("first_error", flat=True))

    world.load(sums(1, ratings=[-1]))
    second = world.load(sums(1, ratings=[1, -1]), replace_labels=True)
    third = world.load(sums(1, ratings=[1, 1, -1]), replace_labels=True)
    undo(second)
    assert first_errors() == [2]
    undo(third)
    assert first_errors() == [0]


def test_a_duplicate_takes_over_the_labels_of_an_original_that_goes(world, undo):
    first = world.load(sums(1, generator="wrong file"))
    world.load(sums(1, generator="right file"))
    world.batch()
    world.label(world.labeler)
    gold.save(world.solutions()[0], [], "Because.", Gold.Use.HIDDEN)
    undo(first)
    [left] = world.solutions()
    assert (left.generator, left.duplicate_of, left.annotations.count(), left.gold.active) == (
        "right file",
        None,
        1,
        True,
    )


def test_a_label_that_a_reviewer_accepted_stays_with_its_solution(world, undo):
    world.load(sums(1, ratings=[-1], labeler="ann"))
    second = world.load(sums(1, ratings=[1, -1], labeler="bob"))
    [solution] = world.solutions()
    review.accept(world.admin, solution, seen := review.latest_label(solution), seen)
    resolved = world.exported(resolved=True)
    assert undo(second)["kept"]["annotations"] == 1
    assert world.exported(resolved=True) == resolved


def test_imported_gold_goes_freely_until_someone_edits_it(world, elsewhere, undo):
    elsewhere.make_gold(2, "hidden")
    undo(world.load(elsewhere.export("native")))
    assert not world.project.gold.exists()
    report = world.load(elsewhere.export("native"))
    gold.save(world.solutions()[0], [1], "Better.", Gold.Use.HIDDEN)
    with pytest.raises(Conflict, match="gold questions made here: 1"):
        undo(report)


def test_a_hidden_gold_answer_outlasts_the_task_that_it_stood_in_for(world, undo):
    world.make_gold(1, "hidden")
    report = world.load(sums(1))
    world.batch()
    world.gold_is_next(world.labeler)
    answer = world.label(world.labeler)
    undo(report)
    assert (answer.kind, Annotation.objects.get()) == ("gold", answer)


def test_samples_and_phase_1_paths_are_work_too(world, chat, state, undo):
    before, report = state(), world.load(problems(2))
    world.sample(chat, n=2)
    with pytest.raises(Conflict, match="solutions made here: 4"):
        undo(report)
    world.batch(1, mode="phase-1")
    world.take(world.labeler)
    undo(report, work="delete")
    assert state()["rows"] == before["rows"] | {"Sampling": 1}


def test_an_imports_judges_go_and_what_was_accepted_on_their_word_is_withdrawn(world, undo):
    world.load(sums(2))
    world.load(sums(2, ratings=[-1], labeler="stays"), labels_by="judge")
    report = world.load(sums(2, ratings=[-1], labeler="goes"), labels_by="judge")
    made = world.project.acceptances.create(
        max_error=0.1, confidence=0.9, judges=["goes", "stays"], judged=2, audited=0
    )
    made.labels.set(verdicts.of(world.project, ["stays"]))
    assert "accepted verdicts are withdrawn" in undo(report)["notes"][0]
    assert (verdicts.acceptance(world.project), [j.name for j in world.project.judges.all()]) == (
        None,
        ["stays"],
    )


def test_an_import_of_the_first_release_says_what_it_cannot_put_back(world, undo):
    world.load([row | {"answer": None} for row in problems(1)])
    report = world.load(sums(2))
    world.load(sums(1, 1, ratings=[-1]))
    Restatement.objects.all().delete()
    ImportJournal.objects.all().delete()
    result = undo(report)
    assert "did not record what it changed" in result["notes"][1]
    assert "import them again afterwards: 2.jsonl" in result["notes"][2]
    assert (len(world.solutions()), len(world.export()), Problem.objects.first().answer) == (1, 1, "5")


def test_it_waits_for_a_job_that_may_use_the_rows_and_old_previews_still_open(world, undo):
    report = world.load(sums(2))
    preview = batch_selection.start(world.admin, BatchPlan(size=2), preview=True)
    world.run_queued()
    training = world.start("train", Job.Lane.MODEL)
    with pytest.raises(Conflict, match="may be using the import"):
        undo(report)
    job_queue.cancel(training)
    undo(report)
    assert world.client(world.admin).get(world.url("job", preview.pk)).status_code == 200


@pytest.mark.parametrize("by", ["its next attempt", "the scheduler"])
def test_an_undo_that_dies_after_its_commit_is_whole_and_is_cleared_away(world, state, logged, by):
    before, report = state(), world.load(sums(3, ratings=[-1], step_scores=[0.5] * 3))
    job = world.start("undo-import", origin=report["import"])
    with (
        patch.object(unpublished, "discard", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        execute(job)
    assert (state()["exports"], Solution.objects.count()) == (before["exports"], 3)
    if by == "the scheduler":
        job_queue.cancel(job)
        unpublished.sweep()
    else:
        job_queue.retry(job, "Killed")
    world.run_queued()
    assert (state(), len(logged("import"))) == (before, 2)


def test_groups_that_an_import_joined_come_apart_again(world, state, undo):
    world.load(sums(1, group="a"), map=["group=group"])
    world.load(sums(2, 1), split="test")
    before, report = state(), world.load(sums(1, 1, group="a"), map=["group=group"])
    assert state()["status"]["splits"] == {"train": 2, "test": 1}
    undo(report)
    assert state() == before
    assert list(Problem.objects.order_by("pk").values_list("group", flat=True)) == ["a", None, None]


def test_a_grade_that_spread_from_an_admins_with_the_files_answer_goes_with_it(world, state, undo):
    world.load([row | {"answer": None} for row in sums(1) + sums(1)])
    Solution.objects.filter(pk=world.solutions()[0].pk).update(grade="wrong", grade_source="admin")
    before, report = state(), world.load(problems(1))
    assert state()["status"]["grades"] == {"wrong": 2}
    undo(report)
    assert state() == before


def test_two_judges_rows_with_scores_for_one_new_solution_come_and_go(world, state, undo):
    rows = [sums(1, ratings=[-1], step_scores=[0.5] * 3, labeler=name)[0] for name in ("one", "other")]
    before, report = state(), world.load(rows, labels_by="judge")
    assert (report["solutions"], report["annotations"], report["amended"]) == (1, 2, 0)
    undo(report)
    assert state() == before


def test_an_import_that_added_nothing_holds_on_to_what_it_has_inherited(world, undo):
    first, second = world.load(problems(1)), world.load(sums(2))
    world.load(sums(1))
    undo(second)
    assert undo(first)["passed_on"]["problems"] == 1
    assert len(world.solutions()) == 1


def test_a_submit_that_waited_for_an_undo_is_refused_or_follows_its_task(world, undo):
    first = world.load(sums(2, generator="wrong file"))
    world.load(sums(1, generator="right file"))
    world.batch()
    held = [world.take(member) for member in (world.labeler, world.teammate)]
    moved, gone = sorted(held, key=lambda lease: lease.task.solution_id)
    undo(first, work="delete")
    with pytest.raises(NotFound, match="undone the import"):
        submitting.submit(gone, {"ratings": [-1]})
    submitting.submit(moved, {"ratings": [-1]})
    assert [solution.annotations.count() for solution in world.solutions()] == [1]


def test_verdicts_accepted_on_samples_of_an_imports_problems_are_withdrawn_with_it(world, undo):
    report = world.load(problems(1))
    world.load(sums(1, ratings=[-1], labeler="critic"), labels_by="judge")
    # As if they were sampled and judged here.
    Annotation.objects.update(origin=None)
    Solution.objects.update(origin=None)
    Restatement.objects.all().delete()
    world.project.acceptances.create(max_error=0.1, confidence=0.9, judges=["critic"], judged=1, audited=0)
    undo(report, work="delete")
    assert (world.solutions(), verdicts.acceptance(world.project)) == ([], None)
