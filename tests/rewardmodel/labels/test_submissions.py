import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Alternative, Mode, Rating
from rewardmodel.core.validation import validated
from rewardmodel.labels.labels import label_from_ratings, trajectory
from rewardmodel.labels.submissions import Offer, Submission

FIVE = list("abcde")
TREE = [["a", "b"], ["a", "c", "d"], ["x", "y"]]


def label(mode, paths, **answer):
    return Offer(mode, paths).label(validated(Submission, answer))


def test_ratings_up_to_the_first_error_supervise_exactly_those_steps():
    made = label(Mode.PHASE_2, [FIVE], ratings=[1, 0, -1])
    assert made.finish_reason == "found_error"
    assert [step.chosen_completion for step in made.steps] == [0, 0, None]
    learned = trajectory("p", [made], Mode.PHASE_2)
    assert (learned.steps, learned.ratings) == (("a", "b", "c"), (1, 0, -1))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"ratings": [1, 1]}, "Only 2 of 5"),
        ({"ratings": []}, "Only 0 of 5"),
        ({}, "Only 0 of 5"),
        ({"ratings": [1, -1, 1]}, "go on after"),
        ({"ratings": [1] * 6}, "6 ratings for 5"),
        ({"ratings": [1, None, -1]}, "Step 2 is neither"),
        ({"ratings": [2]}, r"ratings\[0\]"),
        ({"ratings": [True, -1]}, "-1, 0 or 1"),
        ({"ratings": ["1", -1]}, "-1, 0 or 1"),
        ({"ratings": [-1], "finish_reason": "solution"}, "end as `found_error`"),
        ({"ratings": [1], "finish_reason": "give_up"}, "reason for stopping"),
        ({"ratings": [-1], "total_time": -5}, "total_time"),
        ({"steps": [{"ratings": [-1, 1]}]}, "only 1 to rate"),
        ({"steps": [{"ratings": [-1], "notes": ["", "on nothing"]}]}, "only 1 to rate"),
        ({"steps": [{"ratings": [-1], "written": "mine"}]}, "only in phase 1"),
    ],
)
def test_phase_2_refuses(answer, cause):
    with pytest.raises(Refusal, match=cause):
        label(Mode.PHASE_2, [FIVE], **answer)


def test_giving_up_keeps_the_ratings_and_ends_on_an_unrated_step():
    made = label(Mode.PHASE_2, [FIVE], ratings=[1], finish_reason="give_up", comment="too long")
    assert not made.finished
    assert made.ratings() == [1]
    assert (made.steps[-1].chosen_completion, made.steps[-1].completions[0].rating) == (None, None)


def test_a_flagged_step_needs_no_rating_and_is_no_target():
    steps = [{"flags": [0]}, {"ratings": [1], "flags": [0]}, {"ratings": [-1]}]
    made = label(Mode.PHASE_2, [FIVE], steps=steps)
    assert trajectory("p", [made], Mode.PHASE_2).ratings == (None, None, -1)


def test_alternatives_to_the_first_error_are_rated_and_learned():
    made = label(
        Mode.PHASE_2, [["a", "b"], ["a", "c"], ["a", "d"]], steps=[{"ratings": [1]}, {"ratings": [-1, 1]}]
    )
    assert [(c.text, c.flagged) for c in made.steps[1].completions] == [("b", None), ("c", False)]
    assert trajectory("p", [made], Mode.PHASE_2).alternatives == (Alternative(1, "c", Rating.POSITIVE),)


def test_every_step_goes_on_after_an_error_and_all_of_it_is_learned():
    made = label(Mode.EVERY_STEP, [FIVE], ratings=[1, -1, 1, 0, 1])
    assert made.finish_reason == "found_error"
    assert trajectory("p", [made], Mode.EVERY_STEP).ratings == (1, -1, 1, 0, 1)
    assert trajectory("p", [made], Mode.PHASE_2).ratings == (1, -1)
    with pytest.raises(Refusal, match="Only 2 of 5"):
        label(Mode.EVERY_STEP, [FIVE], ratings=[1, -1])


def test_phase_1_offers_only_candidates_that_share_the_prefix():
    offer = Offer(Mode.PHASE_1, TREE)
    assert [offer.candidates(prefix) for prefix in ([], ["a"], ["a", "b"])] == [["a", "x"], ["b", "c"], []]


def test_phase_1_goes_on_from_the_chosen_candidate():
    made = label(
        Mode.PHASE_1, TREE, steps=[{"ratings": [1, -1]}, {"ratings": [1, 1], "chosen": 1}, {"ratings": [0]}]
    )
    learned = trajectory("p", [made], Mode.PHASE_1)
    assert (made.finish_reason, learned.steps, learned.ratings) == ("solution", ("a", "c", "d"), (1, 1, 0))
    assert learned.alternatives == ((0, "x", -1), (1, "b", 1))


def test_a_written_step_is_positive_and_the_bad_candidates_are_learned_too():
    made = label(Mode.PHASE_1, TREE, steps=[{"ratings": [-1, -1], "written": "mine"}, {"written": "the end"}])
    learned = trajectory("p", [made], Mode.PHASE_1)
    assert (learned.steps, learned.ratings) == (("mine", "the end"), (1, 1))
    assert learned.alternatives == ((0, "a", -1), (0, "x", -1))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"ratings": [1]}], "every candidate"),
        ([{"ratings": [1, 0], "chosen": 1}], "from a positive"),
        ([{"ratings": [1, 1], "chosen": -1}], "from a positive"),
        ([{"ratings": [0, -1], "written": "mine"}], "from a neutral"),
        ([{"ratings": [-1, -1], "chosen": 0}], "not positive or neutral"),
        ([{"ratings": [-1, -1]}, {"written": "mine"}], "no good candidate"),
        ([{"ratings": [1, -1]}], "not finished"),
        ([], "not finished"),
    ],
)
def test_phase_1_refuses(steps, cause):
    with pytest.raises(Refusal, match=cause):
        label(Mode.PHASE_1, TREE, steps=steps)


@pytest.mark.parametrize(
    ("mode", "step", "notes"),
    [
        (Mode.PHASE_2, {"ratings": [-1], "note": "own", "notes": ["", "", "z"]}, {"0": "own", "0.2": "z"}),
        (Mode.PHASE_1, {"ratings": [-1, 1, 0], "notes": ["x", "y", "z"]}, {"0": "y", "0.1": "x", "0.2": "z"}),
        (
            Mode.PHASE_1,
            {"ratings": [-1] * 3, "written": "w", "note": "w", "notes": ["x"]},
            {"0": "w", "0.1": "x"},
        ),
    ],
)
def test_a_note_is_kept_by_the_candidate_that_it_is_on(mode, step, notes):
    submission = validated(Submission, {"steps": [step]})
    made = Offer(mode, [["x"], ["y"], ["z"]]).label(submission)
    assert submission.notes(made) == notes
    assert len(made.steps[0].completions) == 3


def test_an_answer_stored_by_the_first_release_keeps_its_fingerprint():
    answer = {"steps": [{"ratings": [1], "note": "n", "notes": []}]}
    assert validated(Submission, answer).fingerprint() == "a5b79517925f42bd7bc5bceb81ca61cc"


def test_a_retry_is_the_same_answer_though_the_clock_ran_on():
    first, again, other = (Submission(ratings=r, total_time=t) for r, t in (([1], 5), ([1], 9), ([0], 5)))
    assert first.fingerprint() == again.fingerprint() != other.fingerprint()


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(list(Rating)), min_size=1, max_size=5))
def test_imported_ratings_come_back_from_their_label(ratings):
    assert label_from_ratings(FIVE, ratings)[0].ratings() == ratings


step_answers = st.fixed_dictionaries(
    {
        "ratings": st.lists(st.sampled_from([1, 0, -1, None]), max_size=3),
        "flags": st.lists(st.integers(-1, 3), max_size=1),
        "chosen": st.none() | st.integers(-2, 3),
        "written": st.sampled_from(["", "", " ", "w"]),
    }
)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.sampled_from(list(Mode)), st.lists(step_answers, max_size=3), st.sampled_from([None, "give_up"]))
def test_any_answer_is_refused_or_stored_with_no_rating_made_up(mode, steps, finish):
    try:
        made = label(mode, TREE, steps=steps, finish_reason=finish, comment="why")
    except Refusal:
        return
    given_ratings = [rating for step in steps for rating in step["ratings"] if rating is not None]
    assert [c.rating for c in made.completions() if c.rating is not None] == given_ratings
