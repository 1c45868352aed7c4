"""The loop on conversations: what models and judges read, and what goes by the group."""

import pytest

from annotation.domain.labeling import gold, review
from annotation.domain.learning import evaluating
from annotation.models import Gold
from rewardmodel.core.records import Kind
from tests import traces
from tests.chat import reply
from tests.judges import add_judge, run_judge


def trials(tasks, each=3, **more):
    return [
        traces.row(f"Task {task}, as worded in trial {trial}", group=task, reward=int(not trial), **more)
        for task in tasks
        for trial in range(each)
    ]


def test_training_reads_the_context_and_rates_only_the_agent(world):
    world.load([traces.row(ratings=[1, -1, 1], reward=0)])
    [trajectory], [outcome] = world.training_data(), world.training_data(kind=Kind.ORM)
    assert (trajectory.steps, trajectory.ratings) == (tuple(traces.STEPS), (1, -1, 1))
    assert "Be brief." in trajectory.problem
    assert traces.RESULT in trajectory.contexts[1]
    assert (outcome.contexts, outcome.correct) == (trajectory.contexts, False)


def test_a_model_scores_the_agents_turns_and_picks_and_best_of_n_go_by_the_group(world):
    world.load(trials([0], ratings=[1, -1, 1]))
    world.load(trials([1, 2]))
    world.load(
        [*trials([3, 4]), traces.row("Task 4, as worded in trial 0", "Lost.", group=4, reward=0)], "test"
    )
    model = world.train()
    evaluating.start(world.admin, model, None, "")
    world.run_queued()
    report = world.project.evaluations.get().report
    assert (report["pool"]["problems"], report["pool"]["size"]) == (2, 4)

    usual, lost = (model.scores.get(solution=world.solutions()[i]).step_scores for i in (-4, -1))
    assert len(usual) == 3
    assert usual[0] == pytest.approx(lost[0], abs=1e-5)
    assert usual[1] != pytest.approx(lost[1], abs=1e-5)

    for strategy in ("uniform", "informative"):
        batch = world.batch(6, per_problem=1, strategy=strategy, model=model.pk)
        assert sorted(task.solution.group for task in batch.tasks.all()) == [1, 2]


def test_a_judge_reads_the_context_and_numbers_only_the_agents_turns(world, chat):
    world.load([traces.row()])
    chat.answer = lambda body: reply("First wrong step: 2")
    run_judge(world, add_judge(world, chat).name)
    [asked] = (request["messages"][-1]["content"] for request in chat.requests)
    turns = f"Step 1:\n{traces.STEPS[0]}\n\nTool find_order:\n{traces.RESULT}\n\nStep 2:\n{traces.STEPS[1]}\n"
    assert ("Be brief." in asked, turns in asked, "Step 4" in asked) == (True, True, False)
    [row] = world.export("messages", source="model")
    assert (row["ratings"], row["labeler"]) == ([1, -1, None], "model:judge:critic")


def test_gold_and_a_ruling_hold_for_a_conversation(world):
    world.load(
        [traces.row(labeler=name, ratings=given) for name, given in (("a", [1, -1]), ("b", [1, 1, 1]))]
    )
    [solution] = world.solutions()
    assert world.export("messages", resolved=True) == []
    review.accept(
        world.admin, solution, solution.annotations.get(labeler="a").pk, review.latest_label(solution)
    )
    assert [row["ratings"] for row in world.export("messages", resolved=True)] == [[1, -1, None]]

    gold.save(solution, [1], "It misreads the result.", Gold.Use.SCREENING)
    world.configure(screening_size=1)
    world.load([traces.row("b")])
    world.batch()
    assert world.label(world.labeler, [1, -1]).gold_agrees
