import pytest

from rewardmodel.core.records import Mode, Rating
from rewardmodel.labels.agreement import agreement, agrees_with_gold, dispute, krippendorff_alpha
from rewardmodel.labels.labels import label_from_ratings
from rewardmodel.labels.submissions import Offer, Submission

STEPS = list("abcd")


def label(*ratings):
    return label_from_ratings(STEPS, [Rating(rating) for rating in ratings])[0]


@pytest.mark.parametrize(
    ("ratings", "acceptable", "agrees"),
    [
        ((1, -1), [1, 2], True),
        ((0, 0, -1), [1, 2], True),
        ((-1,), [1, 2], False),
        ((1, 1, 1, -1), [1, 2], False),
        ((1, 1, 1, 1), [1, 2], False),
        ((1, 0, 1, 0), [], True),
        ((1, -1), [], False),
        ((1, -1, 1, -1), [3], False),
        ((1,), [1], None),
    ],
)
def test_gold_looks_only_at_the_first_negative(ratings, acceptable, agrees):
    assert agrees_with_gold(label(*ratings), STEPS, acceptable) is agrees


def test_a_phase_1_path_that_leaves_the_gold_solution_early_says_nothing():
    offer = Offer(Mode.PHASE_1, [["a", "b"], ["x"]])
    left = offer.label(Submission(steps=[{"ratings": [1, 1], "chosen": 1}]))
    assert agrees_with_gold(left, ["a", "b"], [1]) is None
    assert agrees_with_gold(left, ["a", "b"], [0]) is False
    caught = offer.label(Submission(steps=[{"ratings": [-1, 1]}]))
    assert agrees_with_gold(caught, ["a", "b"], [0]) is True


def test_alpha_by_hand():
    # Six values, three of each kind, and one unit of three that disagrees: 1 - (2/6) / (18/30).
    assert krippendorff_alpha([[1, 1], [0, 0], [1, 0], [1]]) == pytest.approx(4 / 9)
    # Each of the 4 disagreeing ordered pairs among three values weighs a half: 1 - (2/5) / (12/20).
    assert krippendorff_alpha([[1, 1, 0], [0, 0]]) == pytest.approx(1 / 3)
    assert krippendorff_alpha([[1, 1], [-1, -1]]) == 1
    assert krippendorff_alpha([[1, 1], [1, 1]]) is None


def test_agreement_ignores_unfinished_labels_and_steps_that_one_labeler_never_reached():
    tasks = [[label(1, -1), label(1, -1), label(1)], [label(-1), label(1, 1, 1, 1)]]
    found = agreement([(given, Mode.PHASE_2) for given in labels] for labels in tasks)
    assert (found.pairs, found.first_error) == (2, 0.5)
    assert found.alpha == pytest.approx(4 / 9)


def test_dispute_is_the_strongest_objection_to_a_rated_step():
    assert dispute([Rating.POSITIVE, Rating.NEGATIVE], [0.9, 0.98, 0.0]) == 0.98
    assert dispute([Rating.NEUTRAL, None], [0.25, 0.0]) == 0.75
