"""What a study works on: solutions to learn from, solutions to choose among, and a base model."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple, Self

from pydantic import BaseModel

from rewardmodel.core.records import Example, Grade, Kind, Outcome, Rating, Trajectory
from rewardmodel.labelers import Ratings
from rewardmodel.training.settings import TrainingSettings


class Item(NamedTuple):
    """A sampled solution."""

    problem: str
    steps: tuple[str, ...]
    grade: Grade
    answer: str | None = None
    """Its final answer, normalized so that equivalent answers vote together."""
    family: str = ""
    """Its kind of problem."""
    truth: Ratings | None = None
    """The ground-truth ratings up to the first error, by the exact checker or by people."""
    taught: Ratings | None = None
    """The teacher model's ratings."""


class Labels(StrEnum):
    """What a model learns from."""

    TRUE_STEPS = "True process labels"
    TAUGHT_STEPS = "Process labels from the teacher"
    TAUGHT_OUTCOMES = "Outcomes from the teacher"
    ANSWERS = "Outcomes from the answer check"

    @property
    def kind(self) -> Kind:
        return Kind.PRM if self in (Labels.TRUE_STEPS, Labels.TAUGHT_STEPS) else Kind.ORM

    def ratings(self, item: Item) -> Ratings | None:
        return {Labels.TRUE_STEPS: item.truth, Labels.ANSWERS: None}.get(self, item.taught)

    def example(self, item: Item) -> Example:
        ratings = self.ratings(item) or []
        if self.kind is Kind.PRM:
            return Trajectory(item.problem, item.steps[: len(ratings)], tuple(ratings))
        right = item.grade is Grade.CORRECT if self is Labels.ANSWERS else Rating.NEGATIVE not in ratings
        return Outcome(item.problem, item.steps, right)

    def steps(self, items: Sequence[Item]) -> int:
        """Count the steps read to label `items`. A teacher's outcome costs as many as its ratings do."""
        return sum(len(self.ratings(item) or ()) for item in items)


class Material(BaseModel):
    source: str
    """A description of the data, for the report."""
    pool: list[Item]
    """The solutions to train problems, without duplicates."""
    validation: list[Item]
    test: list[Item]
    foreign: list[Item]
    """Out-of-distribution samples: those of test problems whose kind is not in the pool."""
    settings: TrainingSettings
    largest: int
    """The most solutions that one model learns from."""
    passes: int | None = None
    """For a tiny base: how many solutions a run reads, counting each epoch, so that small sets are learnt."""
    teacher_knows_truth: bool = False
    """Whether the teacher was trained on labels that are the pool's `truth`."""
    workspace: Path | None = None
    """Where a frozen trunk's features are cached."""

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


def write_whole(path: Path, text: str) -> None:
    """Write a file atomically, so that what an interruption leaves is never taken for a result."""
    with NamedTemporaryFile("w", encoding="utf-8", newline="", dir=path.parent, delete=False) as file:
        file.write(text)
    Path(file.name).replace(path)
