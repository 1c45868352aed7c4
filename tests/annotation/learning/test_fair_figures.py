"""What a figure may rest on: no problem that it cannot judge, no model's pick, and nothing tuned on."""

from importlib import import_module

import pytest
from django.apps import apps

from annotation.domain.corpus import annotations, splits
from annotation.domain.generation import method_agreement
from annotation.domain.jobs import job_queue
from annotation.domain.learning import evaluating, registry
from annotation.domain.loop import batch_history, studying
from annotation.models import Annotation, Problem, Score
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind, Split
from rewardmodel.studies.material import Material
from tests.world import sums

CONVINCING = {"step_scores": [0.9] * 3, "correct": False}


def evaluate(world):
    evaluating.start(world.researcher, registry.find(world.project, "imported"), None, "")
    return world.project.evaluations.get(pk=world.run_queued()[0]["evaluation"])


def page(world, evaluation):
    return world.client(world.researcher).get(world.url("evaluation", evaluation.pk)).text


def label_all(world, by_reason):
    """Label every open task, with the ratings for the reason why it was picked."""
    for _ in range(world.project.slots.filter(state="open").count()):
        world.label(world.labeler, by_reason[world.take(world.labeler).task.reason])


def test_an_undecided_problem_is_unsolved_and_one_without_a_reference_is_left_out(world):
    unanswered = {"problem": "Hard", "answer": "1", "steps": ["I give up."], "score": 0.5}
    unjudged = {"problem": "Open", "steps": ["The answer is 1."], "score": 0.5}
    world.load([*sums(1, score=0.5), unanswered, unjudged], split="test")
    evaluation = evaluate(world)
    pool = evaluation.report["pool"]
    assert set(evaluation.report["best_of_n"]["1"].values()) == {0.5}
    assert (pool["problems"], pool["all_undecided"], pool["ungraded"]) == (2, 1, 1)
    assert "which count as unsolved: 1." in page(world, evaluation)

    attempt = job_queue.Attempt(world.start("study"))
    material = Material.load(studying._material(attempt, studying.Experiment(base_model="tiny")))
    assert {item.problem for item in material.test} == {"What is 0 + 2 + 3?", "Hard"}


def test_test_metrics_leave_out_a_models_picks_and_keep_the_uniform_share(world):
    world.load(sums(5, **CONVINCING), split="test")
    world.batch(4, strategy="half-uniform", within={})
    label_all(world, {"convincing-wrong": [1, -1], "uniform": [1, 1, 1]})
    world.batch(strategy="uniform", within={})
    world.label(world.labeler, steps=[{"ratings": [1]}, {"flags": [0]}, {"ratings": [1]}])
    evaluation = evaluate(world)
    found = evaluation.report["first_error"]
    assert (found["flawed"], found["clean"]) == (0, 2)
    assert evaluation.report["labels_left_out"] == {"model_selected": 2, "no_verdict": 1}
    assert "as a model picked them: 2." in page(world, evaluation)


def test_an_evaluation_with_nothing_but_a_models_picks_says_so(world):
    world.load([{"problem": "p", "steps": ["a"], "step_scores": [0.9]}], split="test")
    world.batch(within={})
    world.label(world.labeler, [-1])
    with pytest.raises(Refusal, match="a model picked them: 1"):
        evaluate(world)


def test_a_models_pick_does_not_remove_a_solution_that_was_labelled_anyway(world):
    world.load(sums(1, ratings=[1, -1], **CONVINCING), split="test")
    world.batch(within={}, again=True)
    world.label(world.labeler, [1, -1])
    assert annotations.exclude_model_selected(annotations.settled(world.project)).count() == 2


def test_a_path_through_a_models_pick_in_phase_1_is_model_selected_too(world):
    world.load(sums(1, **CONVINCING))
    world.batch(mode="phase-1")
    made = world.label(world.labeler, [1, -1])
    assert made.solution != made.lease.task.solution
    assert not annotations.exclude_model_selected(annotations.settled(world.project)).exists()
    assert batch_history.generations(world.project)[0].fooled is None


def test_the_share_that_fooled_the_selector_is_of_its_own_picks(world):
    world.load(sums(4, **CONVINCING))
    world.batch(4, strategy="half-uniform")
    label_all(world, {"convincing-wrong": [1, -1], "uniform": [1, 1, 1]})
    assert batch_history.generations(world.project)[0].fooled == 1


@pytest.mark.parametrize("migrated", [False, True])
@pytest.mark.parametrize(
    "tune",
    [evaluate, lambda world: world.training_data(), lambda world: world.training_data(kind=Kind.ORM)],
    ids=["evaluation", "PRM", "ORM"],
)
def test_a_problem_that_tuned_a_model_never_reaches_test_even_by_way_of_train(world, tune, migrated):
    for start, split in enumerate(Split):
        world.load(sums(1, start, ratings=[1, -1], step_scores=[0.9] * 3), split=split)
    tune(world)
    world.load([{"problem": "Later", "steps": ["a"], "ratings": [-1]}], split="validation")
    if migrated:
        Problem.objects.update(tuned_on=False)
        migration = import_module("annotation.migrations.0006_verdicts_and_tuning")
        migration.mark_problems_that_tuned_a_model(apps, None)
    reply = world.client(world.admin).post(
        world.url("move-problems") + "?split=validation", {"to": "test"}, follow=True
    )
    assert ("moved to test: 1." in reply.text, "was tuned on them: 1." in reply.text) == (True, True)
    tuned = Problem.objects.filter(text="What is 1 + 2 + 3?")
    moves = [splits.move_problems(world.project, tuned, split) for split in (Split.TRAIN, Split.TEST)]
    assert moves == [(1, 0, 0), (0, 0, 1)]


def scored_model(world, step_scores):
    """A model that has scored every solution already, so that no job needs to load it."""
    model = world.project.model_versions.create()
    for solution in world.solutions():
        Score.objects.create(model=model, solution=solution, score=0.5, step_scores=step_scores)
    return model


def test_disputes_follow_the_promoted_model(world):
    world.load(sums(1, ratings=[1, -1]))
    doubting, agreeing = scored_model(world, [0.99] * 3), scored_model(world, [0.99, 0.01, 0.01])
    api = world.api(world.researcher)

    def disputes_before_and_after_the_jobs(model, action):
        api.post(f"models/{model.pk}/{action}")
        disputed = Annotation.objects.filter(dispute__gt=0.95)
        before = disputed.count()
        world.run_queued()
        return before, disputed.count()

    assert disputes_before_and_after_the_jobs(doubting, "promote") == (0, 1)
    assert disputes_before_and_after_the_jobs(doubting, "promote") == (1, 1)
    assert disputes_before_and_after_the_jobs(agreeing, "promote") == (0, 0)
    assert disputes_before_and_after_the_jobs(agreeing, "roll-back") == (0, 1)
    job = world.client(world.admin).get(world.url("job", world.project.jobs.latest("pk").pk)).text
    assert ("disputes: 1 of 1." in job, "See the disputes" in job) == (True, True)


def test_a_teacher_is_compared_with_people_only_where_no_model_trained_or_picked(world):
    world.load(sums(3, ratings=[1, 1, 1]))
    world.training_data()
    world.load(sums(1, 3, **CONVINCING) + sums(1, 4, ratings=[1, -1]), split="validation")
    world.batch(within={})
    world.label(world.labeler)
    world.run("autolabel", method="teacher", teacher=scored_model(world, [0.99] * 3).pk)
    [row] = method_agreement.against_people(world.project)
    assert [row[key] for key in ("compared", "same", "trained_on", "model_selected")] == [1, 0, 3, 1]
    assert "on 3 solutions to problems that" in world.client(world.researcher).get(world.url("machines")).text
