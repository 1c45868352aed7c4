from collections import Counter
from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.records import Grade
from rewardmodel.evaluation.best_of_n import Pool, sizes
from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.grading.plain import vote_key


def pool(answers):
    return Pool(
        [EvaluatedSolution(0, 0, 1, Grade.CORRECT if a == "right" else Grade.WRONG, a) for a in answers]
    )


def test_a_sample_without_an_answer_takes_a_place_and_cannot_win():
    assert pool([None, "right"]).ranked([0.99, 0.81], [1, 2]) == [0.5, 1.0]


def test_the_sizes_are_the_powers_of_two_and_the_pools_own():
    assert (sizes(1), sizes(4), sizes(48)) == ([1], [1, 2, 4], [1, 2, 4, 8, 16, 32, 48])


def test_equal_answers_are_one_group_in_a_vote():
    assert len({vote_key(answer) for answer in (r"\text{58}", "58", "58.0", r"\frac{116}{2}")}) == 1
    assert len({vote_key(answer) for answer in ("58", "59", "(B)", "x + 1", "East", None)}) == 6


def share_of_winners(merits):
    """Of (merit, is right) pairs: the chance of a right one, when ties are broken at random."""
    return fmean(right for merit, right in merits if merit == max(merits)[0]) if merits else 0


samples = st.tuples(st.sampled_from(["right", "a", "b", None]), st.sampled_from([0.0, 0.25, 0.5, 1.0]))


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(samples=st.lists(samples, min_size=1, max_size=7), n=st.integers(1, 8))
def test_each_expectation_is_the_mean_over_every_draw(samples, n):
    def by_vote(draw, weigh):
        votes = Counter()
        for answer, score in draw:
            votes[answer] += weigh(score)
        return share_of_winners([(total, answer == "right") for answer, total in votes.items()])

    draws = [[s for s in draw if s[0]] for draw in combinations(samples, min(n, len(samples)))]
    answers, scores = zip(*samples, strict=True)
    ours = pool(answers)
    assert ours.ranked(scores, [n]) + ours.oracle([n]) + ours.voted([1] * len(scores), [n]) + ours.voted(
        scores, [n]
    ) == pytest.approx(
        [
            fmean(share_of_winners([(score, answer == "right") for answer, score in draw]) for draw in draws),
            fmean(any(answer == "right" for answer, _ in draw) for draw in draws),
            fmean(by_vote(draw, lambda score: 1) for draw in draws),
            fmean(by_vote(draw, float) for draw in draws),
        ]
    )


def test_a_pool_the_size_of_the_papers():
    large = pool(["right"] * 620 + ["a"] * 620 + ["b"] * 620)
    assert large.ranked(range(1860, 0, -1), [1, 2, 1860]) == pytest.approx([1 / 3, 5 / 9, 1], abs=1e-3)
    assert large.voted([1] * 1860, [1, 64, 1860]) == pytest.approx([1 / 3] * 3, abs=0.06)
