from collections import Counter

import pytest

from rewardmodel.scoring.scores import Reduce, uncertainty
from rewardmodel.selection.picks import Candidate, Reason
from rewardmodel.selection.strategies import Strategy, select, with_validation


def pool(grades):
    """Scores fall with the id."""
    return [Candidate(i, i // 5, grade, 1 - i / 1000) for i, grade in enumerate(grades)]


def ids(picks):
    return [pick.candidate.solution for pick in picks]


def test_four_in_five_are_the_top_wrong_answers_and_the_rest_the_top_of_what_is_left():
    picks = select(
        pool(["correct", "undecided"] + ["correct"] * 3 + ["wrong"] * 20), Strategy.CONVINCING_WRONG, 10
    )
    assert ids(picks) == [5, 6, 7, 8, 9, 10, 11, 12, 0, 1]
    assert Counter(pick.reason for pick in picks) == {Reason.CONVINCING_WRONG: 8, Reason.TOP_SCORING: 2}


def test_the_rest_may_be_wrong_too():
    assert ids(select(pool(["wrong"] * 10 + ["correct"] * 10), Strategy.CONVINCING_WRONG, 10)) == list(
        range(10)
    )


def test_when_wrong_answers_run_short_the_rest_fill_in():
    assert ids(select(pool(["correct"] * 9 + ["wrong"]), Strategy.CONVINCING_WRONG, 5)) == [9, 0, 1, 2, 3]


def test_half_uniform_takes_the_top_wrong_answers_in_turns_with_picks_that_ignore_the_scores():
    candidates = pool(["correct"] * 50 + ["wrong"] * 50)
    picks = select(candidates, Strategy.HALF_UNIFORM, 10)
    assert [pick.reason for pick in picks] == [Reason.CONVINCING_WRONG, Reason.UNIFORM] * 5
    assert ids(picks[::2]) == [50, 51, 52, 53, 54]
    assert (
        ids(picks[1::2]) == [i for i in ids(select(candidates, Strategy.UNIFORM, 10)) if not 50 <= i < 55][:5]
    )


@pytest.mark.parametrize("strategy", [s for s in Strategy if s is not Strategy.INFORMATIVE])
def test_the_cap_for_a_problem_holds(strategy):
    picks = select(pool(["wrong", "correct"] * 10), strategy, 100, per_problem=2)
    assert Counter(pick.candidate.problem for pick in picks) == dict.fromkeys(range(4), 2)


def test_the_seed_and_not_the_pools_order_decides_uniform_picks():
    candidates = pool(["wrong"] * 100)
    picks = select(candidates, Strategy.UNIFORM, 10, seed=1)
    assert picks == select(reversed(candidates), Strategy.UNIFORM, 10, seed=1)
    assert picks != select(candidates, Strategy.UNIFORM, 10, seed=2)
    assert sorted(ids(picks)) != list(range(10))


def test_a_validation_pick_follows_every_ten():
    mixed = with_validation(
        select(pool(["wrong"] * 25), Strategy.UNIFORM, 25), lambda _: pool(["correct"] * 9)
    )
    assert [i for i, pick in enumerate(mixed) if pick.reason is Reason.VALIDATION] == [10, 21]


def test_the_four_ways_to_score_a_solution():
    assert [reduce([0.5, 0.25, 0.75]) for reduce in Reduce] == [0.09375, 0.25, 0.5, 0.75]


def test_uncertainty_stops_at_the_first_predicted_error():
    assert uncertainty([1.0, 0.5]) == 1
    assert uncertainty([1.0, 0.0, 0.5]) == 0
    assert uncertainty([0.9], spread=[0.2]) > uncertainty([0.9], spread=[0.0]) == uncertainty([0.9])
