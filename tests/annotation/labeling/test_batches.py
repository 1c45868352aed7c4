from collections import Counter

import pytest

from annotation.domain.corpus import corpus, corrections, splits
from annotation.domain.labeling import batches
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.models import Problem, Score
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Split
from rewardmodel.selection.picks import Candidate, Pick, Reason
from tests.world import sums


def picked(batch):
    return [task.solution.external_id for task in batch.tasks.order_by("rank")]


def test_without_a_model_the_picks_are_uniform_and_the_batch_says_so(world):
    world.load(sums(5))
    batch = world.batch(3)
    assert (batch.strategy, batch.selector, batch.tasks.count()) == ("uniform", None, 3)
    assert "No model exists yet" in world.client(world.researcher).get(world.url("batch", 1)).text


def test_the_80_20_rule_on_train_problems_with_a_tenth_from_validation(world):
    world.load([row | {"id": i, "score": -i, "correct": i < 5} for i, row in enumerate(sums(30))])
    world.load(sums(5, 100, id="validation", score=99, correct=False), split="validation")
    world.load(sums(5, 200, id="test", score=99, correct=False), split="test")
    batch = world.batch(10)
    assert picked(batch) == [5, 6, 7, 8, 9, 10, 11, 12, 0, 1, "validation"]
    assert (batch.note, str(batch.selector)) == ("", "imported scores")


def test_half_of_a_half_uniform_batch_is_drawn_at_random(world):
    world.load([row | {"id": i, "score": -i, "correct": i >= 3} for i, row in enumerate(sums(60))])
    batch = world.batch(8, strategy="half-uniform", seed=0)
    assert picked(batch)[:6:2] == [0, 1, 2]
    assert max(picked(batch)) > 20
    assert batch.note == "Wrong answers ran short at 3, so uniform picks fill the batch."


def test_undecided_is_not_wrong_and_a_shortfall_is_stated(world):
    rows = [
        {"problem": "p", "answer": "1", "id": text, "steps": [text], "score": s}
        for text, s in (("Hm", 3), ("A: 2", 1), ("A: 1", 2))
    ]
    world.load(rows)
    batch = world.batch(3)
    assert picked(batch) == ["A: 2", "Hm", "A: 1"]
    assert "Wrong answers ran short at 1" in batch.note


@pytest.mark.parametrize(
    ("plan", "first"), [({}, "short"), ({"reduce": "min"}, "long"), ({"strategy": "uncertainty"}, "unsure")]
)
def test_the_ranking_follows_the_plan(world, plan, first):
    scores = {"short": [0.8], "long": [0.9] * 4, "unsure": [0.5]}
    world.load(
        [{"problem": id_, "id": id_, "steps": ["s"] * len(s), "step_scores": s} for id_, s in scores.items()]
    )
    assert picked(world.batch(1, **plan)) == [first]


def test_unscored_solutions_are_counted_and_then_picked_uniformly(world):
    world.load(sums(1, score=1) + sums(2, 1))
    assert "could not be picked: 2." in world.batch(3).note
    assert world.batch(3).strategy == "uniform"


def test_no_solution_enters_a_second_batch_and_identical_samples_are_labelled_once(world):
    world.load(sums(4) * 2 + sums(1, 9, ratings=[-1]) + [{"problem": "empty", "completion": ""}])
    tasks = [task for _ in range(2) for task in world.batch(2).tasks.all()]
    assert Counter(task.problem.text for task in tasks) == {row["problem"]: 1 for row in sums(4)}
    with pytest.raises(Refusal, match="left to label"):
        world.batch(1)


def test_a_batch_from_a_filter_or_ids_for_named_labelers(world):
    world.load([row | {"id": i} for i, row in enumerate(sums(6))], split="test")
    world.load(sums(1, 9, id="done", ratings=[-1]))
    client = world.client(world.researcher)
    form = {
        "size": 9,
        "strategy": "uniform",
        "mode": "phase-2",
        "overlap": 1,
        "assignees": [world.teammate.pk],
    }
    for query, again, expected in (
        ("filtered=solutions&own_ids=1,+3+done", {}, {1, 3}),
        (f"filtered=solutions&ids={world.solutions()[0].pk}", {}, {0}),
        ("filtered=solutions&q=is+5+%2B&split=test", {}, {5}),
        ("filtered=labels&finish_reason=found_error", {"again": "on"}, {"done"}),
    ):
        client.post(f"{world.url('new-batch')}?{query}", form | again)
        world.run_queued()
        batch = world.project.batches.latest("generation")
        assert (set(picked(batch)), list(batch.assignees.all())) == (expected, [world.teammate])


def test_a_bad_filter_is_refused_rather_than_ignored(world):
    assert (
        world.client(world.admin).post(f"{world.url('move-problems')}?split=nope", {"to": "test"}).status_code
        == 400
    )


@pytest.mark.parametrize(
    "plan", [{"size": 0}, {"overlap": 0}, {"per_problem": 0}, {"overlap": 2, "assignees": ["ann"]}]
)
def test_a_senseless_plan_is_refused(plan):
    with pytest.raises(Refusal):
        BatchPlan(**{"size": 1, **plan})


def test_only_untouched_solutions_are_split_again(world):
    text = "one\ntwo\n\nthree"
    world.load([{"problem": "batched", "completions": [text, text]}])
    world.batch()
    world.load(
        [
            {"problem": "labelled", "completion": text, "ratings": [-1]},
            {"problem": "presplit", "steps": ["one\ntwo"]},
        ]
    )
    world.load(
        [{"problem": "free", "completions": [text, "one\ntwo\nthree\n", "one\n\ntwo\nthree"], "id": 1}]
    )
    world.load([{"problem": "scored", "completion": text, "step_scores": [1, 1]}])
    world.configure(split_by="lines")
    assert world.run("resplit") == {"changed": 2}
    solutions = world.solutions()
    assert [s.step_count for s in solutions] == [2, 2, 2, 1, 3, 3, 3, 2]
    assert [s.duplicate_of for s in solutions[4:7]] == [None, solutions[4], solutions[4]]
    assert Score.objects.count() == 1


def test_problems_move_between_splits_until_they_are_trained_on(world):
    world.load(sums(1, ratings=[-1]) + sums(1, 1))
    world.training_data()
    assert splits.move_problems(world.project, Problem.objects.all(), Split.TEST) == (1, 1, 0)
    assert list(Problem.objects.order_by("pk").values_list("split", flat=True)) == ["train", "test"]


def test_a_preview_opens_nothing_and_then_opens_exactly_what_it_showed(world):
    world.load(sums(10, correct=False, step_scores=[0.5] * 3) + sums(10, 10, step_scores=[0.9] * 3))
    client = world.client(world.researcher)
    form = {"size": 6, "strategy": "convincing-wrong", "wrong_share": 0.5, "mode": "phase-2", "overlap": 1}
    page = client.post(world.url("new-batch"), form | {"preview": ""}).url
    [preview] = world.run_queued()
    assert (preview["reasons"], world.project.batches.count()) == (
        {"convincing-wrong": 3, "top-scoring": 3},
        0,
    )
    assert (
        preview["scores"]["wrong"][1],
        preview["scores"]["correct"][7],
        preview["lengths"]["picks"][2],
    ) == (10, 10, 6)
    assert client.get(page).text.count('class="plot"') == 2
    client.post(world.url("open-previewed", page.split("/")[-2]))
    world.run_queued()
    tasks = world.project.batches.get().tasks.order_by("rank")
    assert [task.solution_id for task in tasks] == [pick["solution"] for pick in preview["picks"]]


def test_reopening_a_batch_leaves_out_the_tasks_that_were_withdrawn(world):
    world.load(sums(3, correct=False, score=1))
    batch, [before, meanwhile, wanted] = world.batch(3, wrong_share=1), world.solutions()
    corrections.set_grade(before, Grade.CORRECT)
    batches.set_closed(batch, True)
    corrections.set_grade(meanwhile, Grade.CORRECT)
    batches.set_closed(batch, False)
    assert [slot.task.solution for slot in batch.slots.filter(state="open")] == [wanted]
    assert world.api(world.admin).get("batches/1").json()["wanted"] == 1


def test_a_retrain_keeps_the_mode_and_overlap_of_the_last_batch(world):
    world.load(sums(2, ratings=[1, 1, -1]) + sums(6, 2))
    world.batch(2, mode="every-step", overlap=2)
    world.api(world.researcher).post("retrain", training={"base_model": "tiny", "epochs": 1})
    world.run_queued()
    batch = batches.latest(world.project)
    assert (batch.generation, batch.tasks.count(), batch.mode, batch.overlap) == (2, 2, "every-step", 2)


def test_a_solution_that_was_split_again_since_its_alternatives_were_found_gets_its_new_steps(world):
    world.load(sums(1))
    batch = world.batch(alternatives=True)
    world.load([{"problem": "p", "steps": ["a", step]} for step in "bc"])
    solution = world.solutions()[1]
    picks = [Pick(Candidate(solution.pk, solution.problem_id, solution.grade), Reason.UNIFORM)]
    found = batches.candidates(batch, picks)
    corpus.set_steps(solution, ["a", "new"])
    solution.save()
    batches.store(batch, BatchPlan(size=1), picks, found)
    assert solution.tasks.get().paths == [["a", "new"], ["a", "c"]]
