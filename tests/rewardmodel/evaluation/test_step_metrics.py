import math

import pytest

from rewardmodel.core.records import Rating, StepProbabilities
from rewardmodel.evaluation.steps import auc, by_position, log_loss


def test_log_loss_takes_the_probability_of_the_given_rating():
    step = StepProbabilities(negative=0.1, neutral=0.2, positive=0.7)
    assert log_loss([Rating.NEGATIVE, Rating.NEUTRAL], [step, step]) == pytest.approx(-math.log(0.02) / 2)


def test_a_confident_miss_costs_a_finite_amount():
    assert 30 < log_loss([Rating.NEGATIVE], [StepProbabilities(0, 0, 1)]) < 40


def test_the_baseline_knows_positions_and_leaves_no_rating_impossible():
    [unseen] = by_position([0] * 7, [Rating.POSITIVE] * 7, [5])
    assert unseen == pytest.approx((0.1, 0.1, 0.8))
    first, second = by_position([0, 1] * 50, [Rating.POSITIVE, Rating.NEGATIVE] * 50, [0, 1])
    assert first.score > 0.9 > 0.1 > second.score


def test_auc_counts_the_pairs_in_order():
    assert auc([True, True, False, False], [0.9, 0.4, 0.5, 0.1]) == 0.75


def test_what_cannot_be_measured_is_none():
    assert log_loss([], []) is None
    assert auc([], []) is None
    assert auc([True, True], [0.1, 0.2]) is None
