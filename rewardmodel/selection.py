"""Which solutions to label next."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardmodel.records import Grade

WRONG_SHARE = 0.8


class Strategy(StrEnum):
    CONVINCING_WRONG = "convincing-wrong"
    UNIFORM = "uniform"
    UNCERTAINTY = "uncertainty"


class Reason(StrEnum):
    """Why a solution was picked."""

    CONVINCING_WRONG = "convincing-wrong"
    TOP_SCORING = "top-scoring"
    UNCERTAIN = "uncertain"
    UNIFORM = "uniform"
    VALIDATION = "validation"


class Candidate(NamedTuple):
    solution: int
    problem: int
    grade: str
    score: float = 0.0
    """What the strategy ranks by: the solution's score, or the model's uncertainty about it."""


class Pick(NamedTuple):
    candidate: Candidate
    reason: Reason


# Gives the candidates from the best down, and is read only as far as needed. With a grade, only those.
Ranking = Callable[[Grade | None], Iterable[Candidate]]


def wrong_quota(size: int, share: float = WRONG_SHARE) -> int:
    return round(size * share)


def order(solutions: ArrayLike, scores: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    """Indices from the highest score down. The seed breaks ties, whatever order the solutions come in."""
    by_id = np.argsort(solutions, kind="stable")
    shuffled = np.random.default_rng(seed % 2**64).permutation(by_id)
    return shuffled if scores is None else shuffled[np.argsort(-np.asarray(scores)[shuffled], kind="stable")]


def take(
    ranking: Ranking,
    strategy: Strategy,
    size: int,
    *,
    per_problem: int | None = None,
    share: float = WRONG_SHARE,
) -> list[Pick]:
    """Up to `size` picks, best first."""
    picks: dict[int, Pick] = {}
    taken: Counter[int] = Counter()

    def fill(grade: Grade | None, up_to: int, reason: Reason) -> None:
        for candidate in ranking(grade) if len(picks) < up_to else ():
            if candidate.solution not in picks and taken[candidate.problem] < (per_problem or size):
                picks[candidate.solution] = Pick(candidate, reason)
                taken[candidate.problem] += 1
                if len(picks) == up_to:
                    return

    if strategy is Strategy.CONVINCING_WRONG:
        fill(Grade.WRONG, wrong_quota(size, share), Reason.CONVINCING_WRONG)
        fill(None, size, Reason.TOP_SCORING)
    else:
        fill(None, size, Reason.UNIFORM if strategy is Strategy.UNIFORM else Reason.UNCERTAIN)
    return list(picks.values())


def select(
    pool: Iterable[Candidate],
    strategy: Strategy,
    size: int,
    *,
    per_problem: int | None = None,
    share: float = WRONG_SHARE,
    seed: int = 0,
) -> list[Pick]:
    """The same from a pool in memory. The same pool and seed give the same picks."""
    pool = list(pool)
    scores = None if strategy is Strategy.UNIFORM else [candidate.score for candidate in pool]
    ranked = [pool[index] for index in order([candidate.solution for candidate in pool], scores, seed)]

    def ranking(grade: Grade | None) -> Iterator[Candidate]:
        return (candidate for candidate in ranked if grade in (None, candidate.grade))

    return take(ranking, strategy, size, per_problem=per_problem, share=share)


def with_validation(picks: Sequence[Pick], held_out: Ranking, per_problem: int | None = None) -> list[Pick]:
    """One of `held_out`, which is in random order, after every ten picks. A half-done batch then has some."""
    mixed = list(picks)
    for i, pick in enumerate(take(held_out, Strategy.UNIFORM, len(picks) // 10, per_problem=per_problem)):
        mixed.insert(11 * i + 10, Pick(pick.candidate, Reason.VALIDATION))
    return mixed
