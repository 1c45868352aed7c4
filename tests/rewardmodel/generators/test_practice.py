import re
from collections import Counter
from fractions import Fraction

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, first_error
from rewardmodel.evaluation.steps import auc
from rewardmodel.generators.practice import MAX_PROBLEMS, Slip, practice_problems

SUM = re.compile(r"(\d+) (\+|-|\\times|\\div) (\d+) = (\d+)\$")


@pytest.fixture(scope="module")
def problems():
    return practice_problems(1200, 4, seed=0)


def samples(problems):
    return [(problem, solution) for problem in problems for solution in problem.solutions]


def sum_holds(step):
    if not (found := SUM.search(step)):
        return True
    left, right, result = (Fraction(found[group]) for group in (1, 3, 4))
    return (
        result
        == {"+": left + right, "-": left - right, r"\times": left * right, r"\div": left / right}[found[2]]
    )


def reaches_the_answer(problem, solution):
    return rf"$\boxed{{{problem.answer}}}$" in solution.steps[-1]


def test_a_seed_fixes_the_problems():
    assert (
        practice_problems(20, 3, seed=1)
        == practice_problems(20, 3, seed=1)
        != practice_problems(20, 3, seed=2)
    )


def test_problems_are_distinct_and_fully_written(problems):
    assert len({problem.problem for problem in problems}) == 1200
    assert {len(problem.solutions) for problem in problems} == {4}
    for problem, solution in samples(problems):
        assert r"\boxed{" in solution.steps[-1]
        for text in (problem.problem, *solution.steps):
            assert "<" not in text
            assert text.count("$") % 2 == 0


def test_ratings_run_up_to_the_first_error(problems):
    for _, solution in samples(problems):
        if solution.slip:
            assert first_error(solution.ratings) == len(solution.ratings) - 1
        else:
            assert first_error(solution.ratings) is None
            assert len(solution.ratings) == len(solution.steps)


def test_ratings_are_the_truth(problems):
    for problem, solution in samples(problems):
        assert solution.slip or reaches_the_answer(problem, solution)
        if solution.slip == Slip.MISCOPIED_ANSWER:
            assert not reaches_the_answer(problem, solution)
        false_sum = solution.slip in (Slip.ARITHMETIC, Slip.WRONG_OPERATION)
        for step, rating in zip(solution.steps, solution.ratings, strict=False):
            assert sum_holds(step) == (rating is not Rating.NEGATIVE or not false_sum), step


def test_the_answer_to_an_equation_solves_it(problems):
    equations = [(re.search(r"\$(\d+)(\(?x.*) = (\d+)\$", item.problem), item.answer) for item in problems]
    equations = [(found, answer) for found, answer in equations if found]
    assert len(equations) > 200
    for found, answer in equations:
        assert eval(f"{found[1]} * {found[2]}", {"x": int(answer)}) == int(found[3])


def test_slips_vary_and_some_reach_the_right_answer(problems):
    flawed = [(problem, solution) for problem, solution in samples(problems) if solution.slip]
    kinds = Counter(solution.slip for _, solution in flawed)
    assert all(kinds[slip] > 100 for slip in Slip)
    assert 0.05 < sum(reaches_the_answer(*sample) for sample in flawed) / len(flawed) < 0.3
    assert any(Rating.NEUTRAL in solution.ratings for _, solution in flawed)


def test_wording_and_length_give_nothing_away(problems):
    solutions = [solution for _, solution in samples(problems)]
    texts = [re.sub(r"\d+", "N", " ".join(solution.steps)) for solution in solutions]
    clean = [solution.slip is None for solution in solutions]
    words = make_pipeline(
        CountVectorizer(token_pattern=r"\w+|\S", ngram_range=(1, 2)), LogisticRegression(C=0.1, max_iter=1000)
    )
    words.fit(texts[:2400], clean[:2400])

    assert auc(clean[2400:], words.decision_function(texts[2400:])) == pytest.approx(0.5, abs=0.04)
    assert auc(clean, [len(solution.steps) for solution in solutions]) == pytest.approx(0.5, abs=0.04)
    assert auc(clean, [len("".join(solution.steps)) for solution in solutions]) == pytest.approx(
        0.5, abs=0.04
    )


def test_more_problems_than_there_are_is_refused():
    with pytest.raises(Refusal, match="practice problems"):
        practice_problems(MAX_PROBLEMS + 1, 1, seed=0)
