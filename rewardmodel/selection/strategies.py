"""Which solutions to label next."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardmodel.core.records import Grade

WRONG_SHARE = 0.8


class Strategy(StrEnum):
    CONVINCING_WRONG = "convincing-wrong"
    UNIFORM = "uniform"
    UNCERTAINTY = "uncertainty"
    HALF_UNIFORM = "half-uniform"


class Reason(StrEnum):
    """Why a solution was picked."""

    CONVINCING_WRONG = "convincing-wrong"
    TOP_SCORING = "top-scoring"
    UNCERTAIN = "uncertain"
    UNIFORM = "uniform"
    VALIDATION = "validation"


# How each strategy fills a batch, after its quota of wrong answers.
THE_REST = {
    Strategy.CONVINCING_WRONG: Reason.TOP_SCORING,
    Strategy.UNIFORM: Reason.UNIFORM,
    Strategy.UNCERTAINTY: Reason.UNCERTAIN,
    Strategy.HALF_UNIFORM: Reason.UNIFORM,
}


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


def wrong_quota(strategy: Strategy, size: int, share: float) -> int:
    return round(size * {Strategy.CONVINCING_WRONG: share, Strategy.HALF_UNIFORM: 0.5}.get(strategy, 0))


def order(solutions: ArrayLike, scores: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    """Indices from the highest score down. The seed breaks ties, whatever order the solutions come in."""
    by_id = np.argsort(solutions, kind="stable")
    shuffled = np.random.default_rng(seed % 2**64).permutation(by_id)
    return shuffled if scores is None else shuffled[np.argsort(-np.asarray(scores)[shuffled], kind="stable")]


def take(
    ranking: Ranking,
    at_random: Ranking,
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
        source = at_random if reason is Reason.UNIFORM else ranking
        for candidate in source(grade) if len(picks) < up_to else ():
            if candidate.solution not in picks and taken[candidate.problem] < (per_problem or size):
                picks[candidate.solution] = Pick(candidate, reason)
                taken[candidate.problem] += 1
                if len(picks) == up_to:
                    return

    fill(Grade.WRONG, wrong_quota(strategy, size, share), Reason.CONVINCING_WRONG)
    fill(None, size, THE_REST[strategy])
    return _in_turns(picks.values()) if strategy is Strategy.HALF_UNIFORM else list(picks.values())


def _in_turns(picks: Iterable[Pick]) -> list[Pick]:
    """One for each reason in turn, since the loop retrains before a batch is done."""
    places = defaultdict[Reason, Iterator[int]](count)
    return sorted(picks, key=lambda pick: next(places[pick.reason]))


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

    def by(scores: list[float] | None) -> Ranking:
        ranked = [pool[index] for index in order([candidate.solution for candidate in pool], scores, seed)]
        return lambda grade: (candidate for candidate in ranked if grade in (None, candidate.grade))

    best_first = by([candidate.score for candidate in pool])
    return take(best_first, by(None), strategy, size, per_problem=per_problem, share=share)


def with_validation(picks: Sequence[Pick], held_out: Ranking, per_problem: int | None = None) -> list[Pick]:
    """One of `held_out`, which is in random order, after every ten picks. A half-done batch then has some."""
    mixed = list(picks)
    extra = take(held_out, held_out, Strategy.UNIFORM, len(picks) // 10, per_problem=per_problem)
    for i, pick in enumerate(extra):
        mixed.insert(11 * i + 10, Pick(pick.candidate, Reason.VALIDATION))
    return mixed
