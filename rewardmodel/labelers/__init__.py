"""Labels from machines. Each gives ratings of leading steps, with None where it cannot decide."""

from collections.abc import Sequence
from typing import NamedTuple

from rewardmodel.core.records import Rating
from rewardmodel.text.conversations import ModelInput

Ratings = list[Rating | None]


class Subject(NamedTuple):
    """A solution to label."""

    problem: str
    steps: Sequence[str]
    answer: str = ""
    """The reference."""
    contexts: Sequence[str] = ()
    """For a conversation, the text before each step."""

    @classmethod
    def of(cls, read: ModelInput) -> "Subject":
        return cls(read.problem, read.steps, contexts=read.contexts)


def up_to(first_error: int | None, steps: int) -> Ratings:
    if first_error is None:
        return [Rating.POSITIVE] * steps
    return [*[Rating.POSITIVE] * first_error, Rating.NEGATIVE]
