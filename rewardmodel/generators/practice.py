"""Synthetic practice problems, with template-written solutions that have errors injected at known steps.

An injected error, or slip, changes numbers and nothing else. Wording, filler and length are drawn
independently of it, so only the arithmetic tells a flawed solution from a clean one.
"""

import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from random import Random

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, first_error
from rewardmodel.generators.exercises import ANY, EXERCISES, FILLERS, NAMES, THINGS, Exercise

DEMO_PROBLEMS = 1300
DEMO_SAMPLES = 6
DEMO_LABELLED = 4

MAX_PROBLEMS = 20_000
FLAWED_SHARE = 0.55
RECOVERY_SHARE = 0.15
FILLER_SHARE = 0.08
MISSES = (-3, -2, -1, 1, 2, 3)
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
LATEX = {"+": "+", "-": "-", "*": r"\times", "/": r"\div"}

Numbers = dict[str, int]


class Slip(StrEnum):
    ARITHMETIC = "arithmetic"
    WRONG_OPERATION = "wrong operation"
    MISCOPIED_NUMBER = "miscopied number"
    MISCOPIED_ANSWER = "miscopied answer"


SLIP_WEIGHTS = {
    Slip.ARITHMETIC: 6,
    Slip.WRONG_OPERATION: 2,
    Slip.MISCOPIED_NUMBER: 1,
    Slip.MISCOPIED_ANSWER: 1,
}


@dataclass(frozen=True)
class PracticeSolution:
    """A solution with its ground-truth ratings up to the first error, whose kind `slip` names."""

    steps: tuple[str, ...]
    ratings: tuple[Rating, ...]
    slip: str | None


@dataclass(frozen=True)
class PracticeProblem:
    problem: str
    answer: str
    solutions: tuple[PracticeSolution, ...]


def practice_problems(count: int, samples: int, seed: int) -> list[PracticeProblem]:
    """`count` problems with distinct texts, each with `samples` solutions, which may repeat."""
    if not 0 <= count <= MAX_PROBLEMS:
        raise Refusal(f"The number of practice problems must be from 0 to {MAX_PROBLEMS:,}, not {count:,}.")
    random = Random(seed)
    problems: dict[str, PracticeProblem] = {}
    while len(problems) < count:
        exercise = random.choice(EXERCISES)
        truth = _draw_numbers(exercise, random)
        words = {"name": random.choice(NAMES), "things": random.choice(THINGS)}
        question = _fill(random.choice(exercise.questions), {**truth, **words})
        if question not in problems:
            solutions = tuple(_sample(exercise, truth, words, random) for _ in range(samples))
            problems[question] = PracticeProblem(question, _fill(exercise.answer, truth), solutions)
    return list(problems.values())


def _draw_numbers(exercise: Exercise, random: Random) -> Numbers:
    """Draw an exercise's given numbers, and return them with every result that follows from them."""
    while True:
        givens = {letter: random.choice(choices) for letter, choices in exercise.givens.items()}
        if rows := _work(exercise, givens, 0):
            return rows[-1]


def _calculate(left: int, sign: str, right: int) -> int | None:
    """The result of one operation, or None unless it is a small integer, which a tiny model can learn."""
    result = OPERATIONS[sign](Fraction(left), right)
    return int(result) if result in ANY else None


def _work(exercise: Exercise, numbers: Numbers, start: int) -> list[Numbers] | None:
    """The numbers as they stand in each step from `start` to the conclusion, if they all stay small."""
    rows = []
    for calculation in exercise.working[start:]:
        name, _, left, sign, right = calculation.formula.split()
        result = _calculate(numbers[left], sign, numbers[right])
        if result is None:
            return None
        numbers = {**numbers, name: result}
        rows.append(numbers)
    return [*rows, numbers]


def _inject_error(exercise: Exercise, truth: Numbers, random: Random) -> tuple[Slip, int, list[Numbers]]:
    """Draw an error, and return its kind, its step and every step's numbers. Later sums are correct."""
    while True:
        [slip] = random.choices(list(SLIP_WEIGHTS), list(SLIP_WEIGHTS.values()))
        recovers = random.random() < RECOVERY_SHARE
        # Not every slip leaves small whole numbers; a few tries keep the kinds near their weights.
        for _ in range(8):
            at, slipped, name = _slip(slip, exercise, truth, random)
            if slipped is None or slipped[name] == truth[name]:
                continue
            before = [truth] * at + [slipped]
            if slip is Slip.MISCOPIED_ANSWER:
                return slip, at, before
            if after := _work(exercise, truth if recovers else {**truth, name: slipped[name]}, at + 1):
                return slip, at, before + after


def _slip(slip: Slip, exercise: Exercise, truth: Numbers, random: Random) -> tuple[int, Numbers | None, str]:
    """Pick a step to corrupt. Return it, its wrong numbers (None if impossible) and its result's name."""
    last = len(exercise.working)
    at = last if slip is Slip.MISCOPIED_ANSWER else random.randrange(last)
    name, _, left, sign, right = exercise.working[min(at, last - 1)].formula.split()
    numbers = dict(truth)
    if slip is Slip.WRONG_OPERATION:
        result = _calculate(numbers[left], random.choice(list(OPERATIONS)), numbers[right])
    elif slip is Slip.MISCOPIED_NUMBER:
        operand = random.choice((left, right))
        numbers[operand] += random.choice(MISSES)
        result = _calculate(numbers[left], sign, numbers[right]) if numbers[operand] in ANY else None
    else:
        result = numbers[name] + random.choice(MISSES)
    return at, {**numbers, name: result} if result is not None and result in ANY else None, name


def _sample(exercise: Exercise, truth: Numbers, words: Mapping[str, str], random: Random) -> PracticeSolution:
    wordings = [_with_sum(random.choice(step.wordings), step.formula) for step in exercise.working]
    wordings.append(
        random.choice(exercise.conclusions).replace("<answer>", rf"$\boxed{{{exercise.answer}}}$")
    )
    flawed = random.random() < FLAWED_SHARE
    slip, at, rows = (
        _inject_error(exercise, truth, random) if flawed else (None, None, [truth] * len(wordings))
    )

    steps, ratings = [], []
    for index, (wording, numbers) in enumerate(zip(wordings, rows, strict=True)):
        if index < len(exercise.working) and random.random() < FILLER_SHARE:
            steps.append(random.choice([filler for filler in FILLERS if filler not in steps]))
            ratings.append(Rating.NEUTRAL)
        steps.append(_fill(wording, {**numbers, **words}))
        ratings.append(Rating.NEGATIVE if index == at else Rating.POSITIVE)
    error = first_error(ratings)
    rated = ratings if error is None else ratings[: error + 1]
    return PracticeSolution(tuple(steps), tuple(rated), slip.value if slip else None)


def _with_sum(wording: str, formula: str) -> str:
    name, _, left, sign, right = formula.split()
    return wording.replace("<sum>", f"<{left}> {LATEX[sign]} <{right}> = <{name}>")


def _fill(wording: str, values: Mapping[str, object]) -> str:
    return re.sub(r"<(\w+)>", lambda blank: str(values[blank[1]]), wording)
