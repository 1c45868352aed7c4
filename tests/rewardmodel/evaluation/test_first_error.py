"""The threshold for first errors, and the warning when it does not carry over."""

import numpy as np
import pytest
from scipy.special import expit

from rewardmodel.core.records import Rating
from rewardmodel.evaluation import first_error
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.evaluation.report import evaluate


def solution(number, scores, flawed):
    ratings = [Rating.POSITIVE] * (len(scores) - 1) + [Rating.NEGATIVE if flawed else Rating.POSITIVE]
    return EvaluatedSolution(
        number, number, len(scores), step_scores=list(scores), ratings=ratings, is_sample=False
    )


def noisy(count, seed, shift=0.0):
    """Half end in a wrong step, which a mediocre model scores a little lower than the others."""
    odds = np.random.default_rng(seed).normal(2 + shift, 1, (count, 3))
    odds[::2, -1] -= 1.5
    return [solution(number, expit(row), number % 2 == 0) for number, row in enumerate(odds)]


def test_smoothing_gives_a_steadier_threshold_and_a_higher_f1_on_other_solutions(monkeypatch):
    scores = np.array([item.step_scores for item in noisy(4000, seed=1000)])

    def test_f1(threshold):
        under = scores < threshold
        return first_error.f1(
            (under[::2] == [False, False, True]).all(1).mean(), (~under[1::2]).all(1).mean()
        )

    def thresholds():
        return [first_error.choose_threshold(noisy(60, seed)) for seed in range(100)]

    smoothed = thresholds()
    monkeypatch.setattr(first_error, "SMOOTHING", 0)
    plain = thresholds()
    assert np.std(smoothed) < 0.8 * np.std(plain)
    assert np.mean(list(map(test_f1, smoothed))) > np.mean(list(map(test_f1, plain)))


@pytest.mark.parametrize(("wrong", "sound"), [(0.0, 1.0), (0.2, 0.9), (0.9990, 0.9999), (1e-9, 1e-3)])
@pytest.mark.parametrize("every", [2, 10])
def test_scores_that_separate_the_steps_get_a_threshold_between_them(wrong, sound, every):
    validation = [solution(i, [sound, sound if i % every else wrong], not i % every) for i in range(40)]
    assert wrong < first_error.choose_threshold(validation) <= sound


def test_equal_scores_still_get_a_threshold():
    assert 0 < first_error.choose_threshold([solution(i, [0.5], i % 2) for i in range(40)]) < 1


@pytest.mark.parametrize(
    ("shift", "count", "warns"), [(0, 300, False), (-1, 300, True), (1, 300, True), (-1, 4, False)]
)
def test_the_report_warns_when_test_solutions_are_flagged_at_another_rate(shift, count, warns):
    test = noisy(count, seed=1, shift=shift)
    found = evaluate(test, noisy(300, seed=0))["first_error"]
    flagged = found["flagged"]
    assert flagged["test"] == np.mean([min(item.step_scores) < found["threshold"] for item in test])
    assert bool(flagged["warning"]) == warns
    if warns:
        assert (
            f"{flagged['test']:.0%} of the test solutions, but {flagged['validation']:.0%}"
            in flagged["warning"]
        )


def test_without_validation_labels_there_is_nothing_to_compare():
    assert evaluate(noisy(30, seed=0))["first_error"]["flagged"] is None
