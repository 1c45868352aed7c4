"""The selection strategies. Each is one member of `Strategy`, with the function that makes its picks."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, StrEnum, auto
from itertools import count, takewhile
from typing import Any, Self

from rewardmodel.core.records import Grade
from rewardmodel.selection.picks import (
    WRONG_SHARE,
    Candidate,
    Contents,
    Pick,
    Pool,
    PoolSolution,
    Ranking,
    Reason,
    Selection,
    order,
)

HALF = 0.5


class Signal(Enum):
    """What a strategy needs from a model, and `Pool.best_first` is ordered by."""

    NONE = auto()
    SCORE = auto()
    UNCERTAINTY = auto()
    DISAGREEMENT = auto()
    """The entropy of judges' votes."""
    STEP_SCORES = auto()
    """Those of a random shortlist, if there is a model at all. `best_first` gives it in random order."""

    @property
    def needs_model(self) -> bool:
        return self in (Signal.SCORE, Signal.UNCERTAINTY, Signal.DISAGREEMENT)


def _uniform(pool: Pool, batch: Selection) -> None:
    batch.fill(pool.shuffled(None), Reason.UNIFORM)


def _uncertainty(pool: Pool, batch: Selection) -> None:
    batch.fill(pool.best_first(None), Reason.UNCERTAIN)


def _disagreement(pool: Pool, batch: Selection) -> None:
    batch.fill(takewhile(lambda candidate: candidate.score > 0, pool.best_first(None)), Reason.DISAGREEMENT)
    if len(batch.picks) < batch.size:
        batch.notes.append("The judges differ on no other solution in the pool.")


def _wrong_answers_then(pool: Pool, batch: Selection, share: float, rest: Ranking, reason: Reason) -> None:
    batch.fill(pool.best_first(Grade.WRONG), Reason.CONVINCING_WRONG, round(batch.size * share))
    wrong = len(batch.picks)
    batch.fill(rest(None), reason)
    if wrong < round(len(batch.picks) * share):
        batch.notes.append(f"Wrong answers ran short at {wrong:,}, so {reason} picks fill the batch.")


def _convincing_wrong(pool: Pool, batch: Selection) -> None:
    _wrong_answers_then(pool, batch, batch.wrong_share, pool.best_first, Reason.TOP_SCORING)


def _half_uniform(pool: Pool, batch: Selection) -> None:
    _wrong_answers_then(pool, batch, HALF, pool.shuffled, Reason.UNIFORM)
    _interleave(batch, {Reason.CONVINCING_WRONG: 1, Reason.UNIFORM: 1})


def _informative(pool: Pool, batch: Selection) -> None:
    from rewardmodel.selection import informative  # scipy stays out of the web process

    if (contents := pool.contents) is None:
        raise ValueError("The strategy informative reads steps, so it needs a pool with contents.")
    batch.fill(pool.shuffled(None), Reason.UNIFORM, round(batch.size * informative.UNIFORM_SHARE))
    candidates: dict[int, Candidate] = {}

    def shortlist() -> Iterator[PoolSolution]:
        for solution in contents.read(pool.best_first(None)):
            score = math.nan if solution.score is None else solution.score
            candidates[solution.id] = Candidate(*solution[:3], score, solution.group)
            yield solution

    chosen = informative.pick(
        shortlist(),
        batch.size - len(batch.picks),
        rated=contents.rated(),
        waiting=contents.waiting(),
        in_batch=list(contents.read(pick.candidate for pick in batch.picks)),
        per_problem=batch.per_problem,
        seed=batch.seed,
    )
    for one in chosen:
        batch.picks.append(Pick(candidates[one.id], Reason.INFORMATIVE, one.why))
    # A cap on picks for a problem can use up the shortlist before the pool.
    batch.fill(pool.shuffled(None), Reason.UNIFORM)
    _interleave(batch, Counter(pick.reason for pick in batch.picks))


def _interleave(batch: Selection, proportions: Mapping[Reason, int]) -> None:
    """Mix the kinds of pick, so that a batch that a budget cuts short still has them in these proportions."""
    turns = defaultdict[Reason, Iterator[int]](count)
    batch.picks.sort(key=lambda pick: (next(turns[pick.reason]) + 0.5) / proportions[pick.reason])


class Strategy(StrEnum):
    """How the solutions of a batch are chosen."""

    CONVINCING_WRONG = (
        "convincing-wrong",
        "Convincing wrong: the paper's rule",
        Signal.SCORE,
        _convincing_wrong,
    )
    UNIFORM = "uniform", "Uniform", Signal.NONE, _uniform
    UNCERTAINTY = "uncertainty", "Where the model is least sure", Signal.UNCERTAINTY, _uncertainty
    HALF_UNIFORM = "half-uniform", "Half convincing wrong, half uniform", Signal.SCORE, _half_uniform
    INFORMATIVE = "informative", "Informative: what teaches the model most", Signal.STEP_SCORES, _informative
    DISAGREEMENT = "disagreement", "Where judges differ most", Signal.DISAGREEMENT, _disagreement

    label: str
    signal: Signal
    pick: Callable[[Pool, Selection], None]

    def __new__(cls, value: str, *about: Any) -> Self:
        member = str.__new__(cls, value)
        member._value_ = value
        member.label, member.signal, member.pick = about
        return member

    def wrong_answers(self, size: int, share: float) -> int:
        """How many wrong answers a strategy that ranks by score wants in a batch."""
        return round(size * (HALF if self is Strategy.HALF_UNIFORM else share))


# What the pages start from, since it did best in the studies. Commands and the API keep their defaults.
PROPOSED_STRATEGY = Strategy.INFORMATIVE


def select(
    pool: Iterable[Candidate],
    strategy: Strategy,
    size: int,
    *,
    per_problem: int | None = None,
    share: float = WRONG_SHARE,
    seed: int = 0,
    contents: Contents | None = None,
) -> list[Pick]:
    """Pick from a pool in memory, best first. The same pool and seed give the same picks."""
    pool = list(pool)

    def by(scores: list[float] | None) -> Ranking:
        ranked = [pool[index] for index in order([candidate.solution for candidate in pool], scores, seed)]
        return lambda grade: (candidate for candidate in ranked if grade in (None, candidate.grade))

    batch = Selection(size, per_problem, share, seed)
    strategy.pick(Pool(by([candidate.score for candidate in pool]), by(None), contents), batch)
    return batch.picks


def with_validation(picks: Sequence[Pick], held_out: Ranking, per_problem: int | None = None) -> list[Pick]:
    """Insert a pick from `held_out` after every ten picks, so that a half-done batch has some."""
    mixed, extra = list(picks), Selection(len(picks) // 10, per_problem)
    extra.fill(held_out(None), Reason.VALIDATION)
    for i, pick in enumerate(extra.picks):
        mixed.insert(11 * i + 10, pick)
    return mixed
