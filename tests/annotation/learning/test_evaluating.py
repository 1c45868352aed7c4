import pytest

from annotation.domain.learning import evaluating, registry
from rewardmodel.core.errors import Refusal
from tests.needs import shared_data
from tests.world import sums


def evaluate(world, model="imported", reduce=""):
    evaluating.start(world.researcher, registry.find(world.project, model), None, reduce)
    return world.api(world.researcher).get(f"evaluations/{world.run_queued()[0]['evaluation']}").json()


def test_the_papers_own_sample_gets_its_published_score(world):
    world.load(shared_data("prm800k/scored_sample.jsonl"), split="test")
    [row] = world.export("solutions")
    assert (row["score"], row["answer"], row["given_answer"]) == (0.09157553704097245, "-2+7i", "7i - 2")
    assert set(evaluate(world)["ways_to_score"]) == {"neutral_as_positive", "neutral_as_negative"}


def test_published_scores_give_the_known_best_of_2(world):
    world.load(shared_data("samples/math500_scored.jsonl"), "test", map=["published_correct=correct"])
    product, last = (evaluate(world, reduce=reduce) for reduce in ("", "last"))
    best, ways = product["best_of_n"]["2"], product["ways_to_score"]["neutral_as_positive"]
    figures = (best["model"], ways["min"], last["best_of_n"]["2"]["model"], best["random"], best["oracle"])
    assert figures == pytest.approx((0.524, 0.546, 0.550, 0.495, 0.614))


def test_only_test_problems_are_reported_and_validation_sets_the_threshold(world):
    def rows(start, low):
        clean = sums(1, start, ratings=[1, 1, 1], step_scores=[0.9] * 3)
        return clean + sums(1, start + 1, ratings=[1, -1], step_scores=[0.9, low, 0.9])

    world.load(rows(0, 0.1))
    world.load(rows(2, 0.7), split="validation")
    world.load(rows(4, 0.6), split="test")
    report = evaluate(world)
    assert (report["solutions"], report["first_error"]["f1"]) == (2, 1)
    assert report["first_error"]["threshold"] == pytest.approx(0.8)
    researcher, number = world.client(world.researcher), report["evaluation"]
    assert "0.800" in researcher.get(world.url("evaluation", number)).text
    assert b"first_error,,,f1,1.0" in researcher.get(world.url("evaluation-csv", number)).getvalue()


def test_a_sample_without_an_answer_cannot_win_unless_outcomes_come_from_elsewhere(world, elsewhere):
    rows = [
        {"problem": "p", "steps": ["a"], "step_scores": [0.99], "correct": False},
        {"problem": "p", "steps": ["b", "The answer is 1."], "step_scores": [0.9, 0.9], "correct": True},
    ]
    world.load([row | {"answer": "1", "correct": None} for row in rows], split="test")
    elsewhere.load(rows, split="test")
    assert [row["model"] for row in evaluate(world)["best_of_n"].values()] == [0.5, 1]
    assert [row["model"] for row in evaluate(elsewhere)["best_of_n"].values()] == [0.5, 0]


def test_a_trained_prm_stands_beside_the_newest_orm_on_each_data_set(world):
    world.load(sums(2, ratings=[1, -1]))
    prm, orm = world.train(), world.train(kind="orm")
    world.load(sums(2, 2), split="test")
    choice = {
        "question": "Which?",
        "choices": ["x", "y"],
        "answer": 1,
        "completions": ["The answer is (B).", "A: A"],
    }
    world.load([choice], split="test")
    report = evaluate(world, prm.pk)
    assert (report["orm"], list(report["best_of_n"]["2"])[:2]) == (orm.pk, ["model", "orm"])
    assert {name: row["random"] for name, row in report["breakdowns"]["data_set"].items()} == {
        "1.jsonl": 1,
        "2.jsonl": 0.5,
    }
    assert (prm.scores.count(), orm.scores.count(), "first_error" in report) == (4, 4, False)


@pytest.mark.parametrize(
    ("rows", "reduce", "message"),
    [
        ([], "", "no solutions to test problems"),
        (sums(1, 1), "", "has a score from imported scores"),
        (sums(1, 1, score=3), "min", "has step scores"),
        ([{"problem": "p", "steps": ["a"], "score": 1}], "", "nothing to measure by"),
    ],
)
def test_an_evaluation_that_would_say_nothing_is_refused(world, rows, reduce, message):
    world.load(sums(1, score=1))
    if rows:
        world.load(rows, split="test")
    with pytest.raises(Refusal, match=message):
        evaluate(world, reduce=reduce)


def test_a_flagged_error_is_still_an_error(world):
    world.load(sums(1, step_scores=[0.9, 0.1, 0.9]), split="test")
    world.batch(strategy="uniform", within={})
    world.label(world.labeler, steps=[{"ratings": [1]}, {"ratings": [-1], "flags": [0]}])
    assert evaluate(world)["first_error"]["flawed_accuracy"] == 1


def test_the_papers_samples_without_an_answer_cannot_win(world):
    def row(answer, score):
        stated = {"answer": answer, "ground_truth_answer": "1", "is_correct": bool(answer)}
        return {"problem": "p", "steps": [str(score)], "rating_probs": [{"1": score}], **stated}

    world.load([row(None, 0.99), row("1", 0.8)], split="test")
    assert evaluate(world)["best_of_n"]["2"]["model"] == 1
