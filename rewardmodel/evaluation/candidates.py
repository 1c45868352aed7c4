"""A held-out solution, with all that an evaluation knows of it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from rewardmodel.core.records import Grade, Rating, first_error
from rewardmodel.scoring.scores import Reduce

MAX_GROUPS = 30

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class EvaluatedSolution:
    id: int
    problem: int | str
    steps: int
    grade: Grade = Grade.UNDECIDED
    answer: str | None = None
    """Equal for answers that vote together. None if the solution gives none, and then it cannot win."""
    is_sample: bool = True
    """False for a solution that no generator sampled, such as a path that a labeler chose."""
    score: float | None = None
    step_scores: Sequence[float] | None = None
    strict_step_scores: Sequence[float] | None = None
    """With neutral counted as negative."""
    orm_score: float | None = None
    ratings: Sequence[Rating | None] | None = None
    """A finished label's ratings of the leading steps."""
    subject: str = ""
    data_set: str = ""
    graded: bool = True
    """False if nothing has judged its answer, as when its problem has no reference answer."""

    @property
    def correct(self) -> bool:
        return self.grade is Grade.CORRECT

    @property
    def first_error(self) -> int | None:
        return first_error(self.ratings or ())

    def scored_by(self, reduce: Reduce | None) -> float | None:
        if reduce is None:
            return self.score
        return reduce(self.step_scores) if self.step_scores else None

    def rated_steps(self) -> list[tuple[int, Rating, float]]:
        """Return the position, rating and score of each step that is both rated and scored."""
        pairs = enumerate(zip(self.ratings or (), self.step_scores or (), strict=False))
        return [(position, rating, score) for position, (rating, score) in pairs if rating is not None]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Any, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def largest_groups(items: Iterable[T], name: Callable[[T], str]) -> dict[str, list[T]]:
    """Group items by name and return the largest groups in alphabetical order, or none if there is one."""
    groups = grouped(items, lambda item: name(item) or "(none)")
    largest = sorted(groups, key=lambda group: -len(groups[group]))[:MAX_GROUPS]
    return {group: groups[group] for group in sorted(largest)} if len(groups) > 1 else {}
