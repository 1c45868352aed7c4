"""Each kind of answer that users of graders have reported, as reported and in further forms."""

import json
from pathlib import Path

import pytest

from rewardmodel.core.records import Grade
from rewardmodel.grading import Grader
from rewardmodel.text.answers import final_answer

CASES = Path(__file__).with_name("cases")


def cases(name):
    """A line of the file holds a reference, and after it the texts to hold against it."""
    table = (CASES / f"{name}.txt").read_text(encoding="utf-8")
    lines = [line.replace("⏎", "\n").split(" ¦ ") for line in table.strip().split("\n")]
    return [(given, reference) for reference, *answers in lines for given in answers]


@pytest.fixture(scope="module")
def grader():
    with Grader(time_limit=30, processes=1) as grader:
        yield grader


def misgraded(grader, pairs, right):
    grades = grader.grade(pairs)
    return [(*pair, g.value) for pair, g in zip(pairs, grades, strict=True) if (g is Grade.CORRECT) != right]


def answers(completions):
    return [(final_answer(text), reference) for text, reference in completions]


@pytest.mark.parametrize("right", [True, False])
def test_the_reported_cases(grader, right):
    lines = (CASES / "reported.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [(row["completion"], row["answer"]) for row in map(json.loads, lines) if row["correct"] == right]
    assert misgraded(grader, answers(rows), right) == []


def test_right_answers_are_recognised(grader):
    assert misgraded(grader, cases("right"), True) == []
    assert misgraded(grader, answers(cases("right_completions")), True) == []


def test_other_answers_are_not_taken_for_right(grader):
    pairs = cases("not_right")
    assert misgraded(grader, pairs + [pair[::-1] for pair in pairs], False) == []
    assert misgraded(grader, answers(cases("not_right_completions")), False) == []
