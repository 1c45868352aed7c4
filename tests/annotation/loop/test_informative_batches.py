"""The strategy `informative` in a project, and the ways to see why a solution was picked."""

from collections import Counter

import pytest

from annotation.domain.corpus import annotations
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.loop import batch_selection
from rewardmodel.selection import picks
from tests.world import sums

TOPICS = {
    "area": "The area is width times height",
    "speed": "Divide distance by time",
    "tax": "Add sales tax to each price",
}


def about(topic, count, **more):
    return [{"problem": f"{topic} {i}", "id": topic, "steps": [TOPICS[topic]], **more} for i in range(count)]


def picked(batch):
    return [(task.reason, task.solution.external_id) for task in batch.tasks.order_by("rank")]


def test_it_needs_no_model_and_no_answers_and_passes_over_what_is_rated_or_waiting(world):
    world.load(about("area", 20) + about("speed", 10) + about("tax", 5))
    world.load([{"problem": f"done {i}", "steps": [TOPICS["area"]], "ratings": [1]} for i in range(5)])
    first = world.batch(1, strategy="informative")
    assert (first.strategy, first.selector, picked(first)) == (
        "informative",
        None,
        [("informative", "speed")],
    )
    assert "wording and the grades alone" in first.note
    assert first.tasks.get().score is None
    assert picked(world.batch(1, strategy="informative")) == [("informative", "tax")]


def test_a_fifth_is_uniform_even_under_a_budget_and_only_that_counts_as_unbiased(world):
    world.load(sums(60, step_scores=[0.9, 0.6, 0.9]))
    batch = world.batch(20, strategy="informative", label_budget=10)
    assert Counter(reason for reason, _ in picked(batch)) == {"informative": 8, "uniform": 2}
    assert {task.reason: task.score for task in batch.tasks.all()} == {
        "informative": pytest.approx(0.486),
        "uniform": None,
    }
    for _ in range(10):
        world.label(world.labeler)
    unbiased = annotations.exclude_model_selected(annotations.usable(world.project))
    assert [label.lease.task.reason for label in unbiased] == ["uniform", "uniform"]


def test_the_preview_says_why_and_the_same_seed_opens_the_same_batch(world):
    world.load(about("area", 3, step_scores=[0.97], correct=False) + about("speed", 3) + sums(4))
    plan = BatchPlan(size=5, strategy="informative", per_problem=1)
    preview = batch_selection.start(world.researcher, plan, preview=True)
    [shown] = world.run_queued()
    page = world.client(world.researcher).get(world.url("job", preview.pk)).text
    assert "The answer is wrong, yet the model scores the solution 0.97" in page
    assert "Drawn at random" in page
    preview.refresh_from_db()
    batch_selection.open_previewed(world.researcher, preview)
    world.run_queued()
    tasks = world.project.batches.get().tasks.order_by("rank")
    assert [task.solution_id for task in tasks] == [pick["solution"] for pick in shown["picks"]]


def test_the_cap_for_a_problem_holds_over_both_kinds_of_pick(world):
    world.load([row | {"problem": f"Problem {i % 4}", "answer": "1"} for i, row in enumerate(sums(40))])
    batch = world.batch(20, strategy="informative", per_problem=2)
    assert sorted(Counter(batch.tasks.values_list("problem", flat=True)).values()) == [2] * 4


def test_pages_propose_it_and_the_api_keeps_its_default(world):
    world.load(sums(3, score=0.5))
    client = world.client(world.researcher)
    for page, form in (("new-batch", "form"), ("train", "batch_form"), ("loop", "form")):
        assert client.get(world.url(page)).context[form]["strategy"].value() == "informative"
    world.api(world.researcher).post("batches", size=1)
    assert world.run_queued()[0]["strategy"] == "convincing-wrong"


def test_a_model_scores_only_the_shortlist(world, monkeypatch):
    monkeypatch.setattr(picks, "SHORTLIST", 15)
    world.load(sums(2, 500, ratings=[1, -1]))
    model = world.train()
    world.load(sums(40))
    before = model.scores.count()
    batch = world.batch(5, strategy="informative")
    assert (batch.selector, batch.tasks.count(), model.scores.count() - before) == (model, 5, 20)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"order": "score"}, ["right", "convincing", "unsure", "caught", "unscored"]),
        ({"order": "lowest-score"}, ["caught", "unsure", "convincing", "right", "unscored"]),
        ({"order": "doubt"}, ["unsure", "convincing", "caught", "right", "unscored"]),
        ({"order": "grade"}, ["convincing", "caught", "unscored", "right", "unsure"]),
        ({"grade": "wrong", "min_score": 0.5}, ["convincing"]),
        ({"max_score": 0.5}, ["caught", "unsure"]),
        ({"min_doubt": 0.9}, ["unsure"]),
    ],
)
def test_browse_sorts_and_filters_by_score_grade_and_doubt(world, query, expected):
    known = {
        "caught": (0.05, False),
        "unsure": (0.5, True),
        "convincing": (0.9, False),
        "right": (0.99, True),
    }
    rows = [{"id": name, "step_scores": [score], "correct": right} for name, (score, right) in known.items()]
    world.load([{"problem": row["id"], "steps": ["s"], **row} for row in [{"id": "unscored"}, *rows]])
    page = world.client(world.researcher).get(world.url("solutions"), query).context["page"]
    assert [solution.external_id for solution in page] == expected
    if "order" not in query:
        listed = world.api(world.researcher).get("solutions", **query).json()["results"]
        assert [row["id"] for row in listed] == expected
