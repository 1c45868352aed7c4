from itertools import combinations

import pytest
from scipy.stats import binomtest

from rewardmodel.evaluation.intervals import share_interval
from rewardmodel.evaluation.risk_control import Judged, decide, least_audit, tolerated_mistakes


def audited(wrong, audit):
    return [Judged(i not in audit, is_wrong if i in audit else None) for i, is_wrong in enumerate(wrong)]


@pytest.mark.parametrize("pattern", ["....xxxxxxxx", "..x..x.xx.xx", "x.x.x.x.x.x.", ".....x.x.xxx"])
def test_over_every_possible_audit_the_bound_fails_no_more_often_than_it_may(pattern):
    wrong = [mark == "x" for mark in pattern]
    decisions = [decide(audited(wrong, set(audit)), 1 / 12, 0.7) for audit in combinations(range(12), 6)]
    failures = [sum(wrong[i] for i in decision.accepted) > 1 for decision in decisions]
    assert sum(failures) / len(failures) <= 0.3
    assert any(decision.accepted for decision in decisions)


def test_the_least_audit_is_the_first_that_tolerates_anything():
    least = least_audit(1000, 100, 0.95)
    assert (least, [tolerated_mistakes(1000, n, 100, 0.95) for n in (0, least - 1, least)]) == (
        30,
        [-1, -1, 0],
    )


def test_a_judge_that_is_mostly_wrong_has_nothing_accepted_though_the_bound_would_allow_some():
    assert decide(audited([True] * 400, set(range(0, 400, 2))), 0.2, 0.95).accepted == []


def test_an_interval_is_wilsons_for_independent_trials_and_wider_for_clustered_ones():
    apart, together = [(1, 1)] * 30 + [(0, 1)] * 10, [(5, 5)] * 6 + [(0, 5)] * 2
    assert share_interval(apart) == pytest.approx(tuple(binomtest(30, 40).proportion_ci(method="wilson")))
    assert share_interval(together) == pytest.approx(tuple(binomtest(6, 8).proportion_ci(method="wilson")))
    assert share_interval([]) is None
