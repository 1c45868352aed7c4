import csv
import io
import json
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation import calibration, first_error
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.evaluation.intervals import interval
from rewardmodel.evaluation.report import evaluate
from rewardmodel.evaluation.table import to_csv
from rewardmodel.scoring.scores import Reduce, predicted_error


def labelled(scores, error=None, problem=0, **more):
    good = [Rating.POSITIVE] * (len(scores) if error is None else error)
    ratings = good if error is None else [*good, Rating.NEGATIVE]
    return EvaluatedSolution(
        0, problem, len(scores), score=Reduce.PRODUCT(scores), step_scores=scores, ratings=ratings, **more
    )


def sample(problem, right, scores, **more):
    grade, answer = (Grade.CORRECT, "right") if right else (Grade.WRONG, "wrong")
    return EvaluatedSolution(
        problem, problem, len(scores), grade, answer, True, Reduce.PRODUCT(scores), scores, **more
    )


def test_the_first_error_depends_on_the_threshold():
    assert [predicted_error([0.9, 0.6, 0.2], threshold) for threshold in (0.5, 0.7, 0.1)] == [2, 1, None]


def test_the_threshold_comes_from_validation_alone_and_the_report_names_it():
    test = [labelled([0.9, 0.6, 0.2], 2), labelled([0.9, 0.6, 0.2], 1, 1), labelled([0.9], None, 2)]
    validation = [labelled([0.9, 0.6], 1), labelled([0.8])]
    default, tuned = (evaluate(test, part)["first_error"] for part in ([], validation))
    assert (default["threshold"], default["threshold_solutions"]) == (0.5, 0)
    assert (tuned["threshold"], tuned["threshold_solutions"]) == (pytest.approx(0.7), 2)
    assert (tuned["flawed_accuracy"], tuned["clean_accuracy"], tuned["f1"]) == (0.5, 1, pytest.approx(2 / 3))


solutions = st.lists(st.sampled_from([0.0, 0.2, 0.5, 0.7, 1.0]), min_size=1, max_size=3).flatmap(
    lambda scores: st.builds(labelled, st.just(scores), st.none() | st.integers(0, len(scores) - 1))
)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(solutions, min_size=2, max_size=8).filter(first_error.has_both))
def test_no_threshold_beats_the_chosen_one(validation):
    def f1(threshold):
        hits = {True: [], False: []}
        for s in validation:
            hits[s.first_error is None].append(predicted_error(s.step_scores, threshold) == s.first_error)
        return first_error.f1(*map(np.mean, hits.values()))

    assert f1(first_error.choose_threshold(validation)) == max(map(f1, np.arange(1, 20) / 20))


def test_the_baselines_find_what_length_gives_away():
    rows = [labelled([0.5] * 4, 1), labelled([0.5])]
    assert first_error.baselines(rows, rows) == {"length": 1, "random": pytest.approx(0.343, abs=0.002)}


def test_temperature_scaling_undoes_overconfidence():
    random = Random(0)
    odds = [random.gauss(0, 1.5) for _ in range(8000)]
    forecasts = [(float(expit(3 * x)), random.random() < expit(x)) for x in odds]
    measured = calibration.measure(forecasts[:4000], forecasts[4000:])
    assert measured["temperature"] == pytest.approx(3, abs=0.3)
    assert measured["after"]["ece"] < 0.03 < 0.1 < measured["before"]["ece"]
    assert calibration.measure([], [(0.75, True), (0.75, False)])["before"]["ece"] == 0.25


def test_an_interval_is_as_wide_as_the_standard_error_says():
    assert interval([0, 1] * 200) == pytest.approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.006)


def test_the_ways_to_score_can_disagree():
    long_and_right = sample(0, True, [0.9] * 5, strict_step_scores=[0.9, 0.9, 0.9, 0.9, 0.1], orm_score=0.2)
    short_and_wrong = sample(0, False, [0.8], strict_step_scores=[0.8], orm_score=0.1)
    report = evaluate([long_and_right, short_and_wrong])
    assert report["best_of_n"]["2"] == {
        "model": 0,
        "orm": 1,
        "majority": 0.5,
        "weighted": 0,
        "random": 0.5,
        "oracle": 1,
    }
    assert report["ways_to_score"] == {
        "neutral_as_positive": {"product": 0, "min": 1, "mean": 1, "last": 1},
        "neutral_as_negative": {"product": 0, "min": 0, "mean": 0, "last": 0},
    }
    assert evaluate([long_and_right, short_and_wrong], reduce=Reduce.MIN)["best_of_n"]["2"]["model"] == 1


def test_breakdowns_false_positives_and_the_csv():
    subjects = ["=SUM(A1)", "algebra"]
    test = [
        sample(problem, i < problem % 5, [0.9, 0.2 if i == 0 else 0.8], subject=subjects[problem % 2])
        for problem in range(10)
        for i in range(4)
    ]
    report = json.loads(json.dumps(evaluate(test), allow_nan=False))
    difficulty = report["breakdowns"]["difficulty"]
    assert {name: row["random"] for name, row in difficulty.items()} == {
        "1": 1,
        "2": 0.75,
        "3": 0.5,
        "4": 0.25,
        "5": 0,
    }
    assert (list(report["breakdowns"]), list(report["breakdowns"]["subject"])) == (
        ["difficulty", "subject"],
        subjects,
    )
    rejected = report["false_positives"]
    assert (rejected["rejected"], rejected["right_answers"], rejected["lowest"][0]["step"]) == (8, 20, 1)

    rows = {tuple(row[:4]): row[4:] for row in csv.reader(io.StringIO(to_csv(report)))}
    assert list(map(float, rows["best_of_n", "", "4", "oracle"])) == [
        0.8,
        *report["intervals"]["4"]["oracle"],
    ]
    assert rows["subject", "'=SUM(A1)", "4", "problems"] == ["5", "", ""]
