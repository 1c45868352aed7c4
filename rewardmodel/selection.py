"""Which solutions to label next."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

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


def wrong_quota(size: int) -> int:
    return round(size * WRONG_SHARE)


def select(
    pool: Iterable[Candidate], strategy: Strategy, size: int, *, per_problem: int | None = None, seed: int = 0
) -> list[Pick]:
    """Up to `size` picks, best first. The same pool and seed give the same picks."""
    ranked = sorted(pool)
    random.Random(seed).shuffle(ranked)
    if strategy is not Strategy.UNIFORM:
        # The sort is stable, so the seed breaks ties.
        ranked.sort(key=lambda candidate: -candidate.score)

    picks: dict[int, Pick] = {}
    taken: Counter[int] = Counter()

    def fill(candidates: Iterable[Candidate], up_to: int, reason: Reason) -> None:
        for candidate in candidates:
            if len(picks) >= up_to:
                return
            if candidate.solution not in picks and taken[candidate.problem] < (per_problem or size):
                picks[candidate.solution] = Pick(candidate, reason)
                taken[candidate.problem] += 1

    if strategy is Strategy.CONVINCING_WRONG:
        fill((c for c in ranked if c.grade == Grade.WRONG), wrong_quota(size), Reason.CONVINCING_WRONG)
        fill(ranked, size, Reason.TOP_SCORING)
    else:
        fill(ranked, size, Reason.UNIFORM if strategy is Strategy.UNIFORM else Reason.UNCERTAIN)
    return list(picks.values())


def with_validation(
    picks: Sequence[Pick], pool: Iterable[Candidate], *, per_problem: int | None = None, seed: int = 0
) -> list[Pick]:
    """A uniform pick from `pool` after every ten picks, so that a half-labelled batch has some too."""
    extra = select(pool, Strategy.UNIFORM, len(picks) // 10, per_problem=per_problem, seed=seed)
    mixed = list(picks)
    for i, pick in enumerate(extra):
        mixed.insert(11 * i + 10, Pick(pick.candidate, Reason.VALIDATION))
    return mixed
