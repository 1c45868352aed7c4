"""What `informative` prefers, on pools small enough to know the answer."""

from collections import Counter
from random import Random

import pytest

from rewardmodel.selection import informative, picks
from rewardmodel.selection.informative import PoolSolution, RatedStep, pick
from rewardmodel.selection.informative_features import FEATURES_PER_STEP, ngram_features

AREA, SPEED, TAX = "The area is width times height", "Divide distance by time", "Add sales tax to each price"


def pool(*solutions):
    """Each is a list of steps, or a dict of fields. Each has a problem of its own unless it names one."""
    fields = (s if isinstance(s, dict) else {"steps": s} for s in solutions)
    return [PoolSolution(**{"id": i, "problem": i, "grade": "undecided"} | f) for i, f in enumerate(fields)]


def ids(picks):
    return [one.id for one in picks]


def random_pool(count):
    random = Random(0)
    return pool(
        *(
            {
                "steps": [f"{random.randrange(9)} plus {random.randrange(9)} is it" for _ in range(3)],
                "step_scores": [random.random() for _ in range(3)],
                "grade": random.choice(["correct", "wrong", "undecided"]),
                "problem": random.randrange(count // 5),
            }
            for _ in range(count)
        )
    )


def test_a_common_kind_of_step_comes_first_though_no_two_steps_are_equal():
    solutions = pool([TAX], *([f"{AREA}, so {n}"] for n in range(5)))
    assert ids(pick(solutions, 1)) != [0]


def test_a_batch_covers_each_kind_of_step_before_it_repeats_one():
    solutions = pool(*[[AREA]] * 4, *[[SPEED]] * 3, *[[TAX]] * 2)
    assert [solutions[i].steps for i in ids(pick(solutions, 3))] == [[AREA], [SPEED], [TAX]]


@pytest.mark.parametrize(
    "seen",
    [
        {"rated": [RatedStep(AREA.upper(), 1)]},
        {"waiting": [PoolSolution(9, 9, "wrong", [AREA])]},
        {"in_batch": [PoolSolution(9, 9, "wrong", [AREA])]},
    ],
)
def test_steps_that_are_rated_or_waiting_give_way(seen):
    solutions = pool([SPEED], [AREA], [AREA])
    assert ids(pick(solutions, 1)) != [0] == ids(pick(solutions, 1, **seen))


def test_a_new_step_behind_a_likely_error_is_worth_less_than_one_that_a_labeler_will_reach():
    solutions = pool(
        {"steps": [AREA, SPEED], "step_scores": [0.02, 0.5]},
        {"steps": [AREA, TAX], "step_scores": [0.98, 0.5]},
    )
    [first] = pick(solutions, 1, rated=[RatedStep(AREA, 1)] * 5)
    assert first.id == 1
    assert "Step 2" in first.why
    assert "0.50" in first.why


@pytest.mark.parametrize("scores", [{"step_scores": [0.95]}, {"score": 0.95}])
def test_a_wrong_answer_that_the_model_likes_beats_a_right_one_and_one_that_it_has_caught(scores):
    solutions = pool(
        {"steps": [AREA], "grade": "correct", **scores},
        {"steps": [SPEED], "grade": "wrong", "step_scores": [0.05]},
        {"steps": [TAX], "grade": "wrong", **scores},
    )
    [first] = pick(solutions, 1)
    assert first.id == 2
    assert first.why.startswith("The answer is wrong, yet the model scores the solution 0.95")


@pytest.mark.parametrize(("other_wrong_answers", "first"), [(0, TAX), (20, AREA)])
@pytest.mark.parametrize(
    ("sound", "flawed"),
    [
        ({"grade": "correct", "score": 0.9}, {"grade": "wrong", "score": 0.9}),
        ({"grade": "correct"}, {"grade": "wrong"}),
        ({"score": 0.97}, {"score": 0.3}),
    ],
    ids=["graded and scored", "no model", "no reference answers"],
)
def test_a_likely_flaw_beats_a_more_common_step_only_where_flaws_are_rare(
    sound, flawed, other_wrong_answers, first
):
    solutions = pool(
        *[{"steps": [AREA], **sound}] * 20,
        {"steps": [TAX], **flawed},
        *[{"steps": [SPEED], "grade": "wrong"}] * other_wrong_answers,
    )
    [one] = pick(solutions, 1, rated=[RatedStep(SPEED, -1)] * 50)
    assert solutions[one.id].steps == [first]


def test_without_a_model_no_reason_speaks_of_one():
    picks = pick(pool({"steps": [AREA], "grade": "wrong"}, [SPEED]), 2)
    assert len(picks) == 2
    assert not any("model" in one.why for one in picks)


def test_the_cap_counts_what_the_batch_holds_and_nothing_is_picked_twice():
    solutions = random_pool(600)
    held = solutions[:30]
    picks = pick(solutions, 600, in_batch=held, per_problem=2)
    assert len({*ids(picks), *ids(held)}) == len(picks) + 30
    before, everything = Counter(s.problem for s in held), Counter(s.problem for s in solutions)
    room = Counter({problem: min(count, 2) for problem, count in everything.items()}) - before
    assert Counter(one.problem for one in picks) == room


def test_the_seed_decides_ties_and_the_same_seed_gives_the_same_batch():
    solutions = pool(*[[AREA]] * 50)
    first, again, other = (pick(iter(solutions), 5, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_valuing_only_the_contenders_gives_the_picks_of_plain_greedy_search(monkeypatch):
    solutions = random_pool(200)
    plain = pick(solutions, 40)
    monkeypatch.setattr(informative, "CONTENDERS", 4)
    monkeypatch.setattr(informative, "NEAR_ENOUGH", 1.0)
    assert pick(solutions, 40) == plain


def test_an_endless_pool_is_read_only_to_the_shortlist_and_less_far_when_solutions_are_long(monkeypatch):
    monkeypatch.setattr(picks, "SHORTLIST", 100)
    monkeypatch.setattr(informative, "MAX_CHARACTERS", 10_000)
    for steps, expected in (([AREA], 100), (["x" * 500] * 2, 11)):
        stream = (PoolSolution(i, i, "wrong", steps) for i in range(10**9))
        assert len(pick(stream, 3)) == 3
        assert next(stream).id == expected


def test_odd_solutions_are_picked_and_empty_ones_are_not():
    solutions = pool(
        [],
        ["", " "],
        ["面积等于长乘宽", "half a pair \ud83d"],
        {"steps": [AREA] * 500, "step_scores": [0.0] * 500, "grade": "correct"},
        {"steps": [AREA], "step_scores": [1.0], "grade": "wrong"},
        {"steps": [AREA, TAX], "step_scores": [0.5]},
        {"steps": [TAX], "score": -7.5},
        {"steps": [TAX], "step_scores": [float("nan")]},
    )
    assert sorted(ids(pick(solutions, 10))) == [1, 2, 3, 4, 5, 6, 7]
    assert pick([], 5) == pick(solutions, 0) == []


def test_a_steps_features_ignore_its_neighbours_case_and_spacing():
    def features(*steps):
        indices, hashes = ngram_features(steps)
        return [set(hashes[indices == i]) for i in range(len(steps))]

    spaced, other, long, single = features("So 12 + 3 = 15", "So 21 + 3 = 15", f"{AREA} {TAX}", "7")
    assert features("x", "so 12+3=15")[1] == spaced
    assert set() < spaced & other < spaced
    assert (len(long), len(single)) == (FEATURES_PER_STEP, 1)
