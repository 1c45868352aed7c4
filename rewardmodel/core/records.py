"""The vocabulary that every other module shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import NamedTuple


class Rating(IntEnum):
    NEGATIVE = -1
    NEUTRAL = 0
    POSITIVE = 1


class Grade(StrEnum):
    """A final answer against the reference. Undecided is not wrong."""

    CORRECT = "correct"
    WRONG = "wrong"
    UNDECIDED = "undecided"


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


class Mode(StrEnum):
    """How a solution is rated."""

    PHASE_2 = "phase-2"
    PHASE_1 = "phase-1"
    EVERY_STEP = "every-step"


class Kind(StrEnum):
    """A process reward model rates steps, and an outcome reward model whole solutions."""

    PRM = "prm"
    ORM = "orm"


class AutolabelMethod(StrEnum):
    """How labels are made automatically, without a person."""

    ARITHMETIC = "arithmetic"
    TEACHER = "teacher"
    ROLLOUTS = "rollouts"
    JUDGE = "judge"
    CODE = "code"


class FinishReason(StrEnum):
    FOUND_ERROR = "found_error"
    SOLUTION = "solution"
    GIVE_UP = "give_up"
    BAD_PROBLEM = "bad_problem"


class Alternative(NamedTuple):
    """A rated step that could have followed the first `position` steps of a trajectory."""

    position: int
    text: str
    rating: Rating


@dataclass(frozen=True)
class Trajectory:
    """What a PRM learns from: a path with one rating a step, and the rated steps that branch off it.

    Every rating here is a target, and None is no target. The cut at the first error is already made.
    """

    problem: str
    steps: tuple[str, ...]
    ratings: tuple[Rating | None, ...]
    alternatives: tuple[Alternative, ...] = ()
    contexts: tuple[str, ...] = ()
    """For a conversation, the text before each step, which is read and never rated."""


@dataclass(frozen=True)
class Outcome:
    """What an ORM learns from: a whole solution, and whether its answer is right."""

    problem: str
    steps: tuple[str, ...]
    correct: bool
    contexts: tuple[str, ...] = ()


Example = Trajectory | Outcome


class StepProbabilities(NamedTuple):
    """A prediction for one step. A model with two classes never says neutral."""

    negative: float
    neutral: float
    positive: float

    @property
    def score(self) -> float:
        """The chance that the step is not wrong: neutral counts as positive, as in the paper."""
        return min(self.positive + self.neutral, 1.0)


def first_error(ratings: Sequence[Rating | None]) -> int | None:
    """Index of the first negative step. Unrated steps say nothing either way."""
    return next((i for i, rating in enumerate(ratings) if rating is Rating.NEGATIVE), None)
