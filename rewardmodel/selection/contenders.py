"""Finding the top-scoring solutions of a pool without reading all of it.

A solution's score is the product of its step scores, so it only falls as more steps are read. Reading stops
once it could not reach the picks so far, even if each step that is left scored as well as their best do.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from rewardmodel.core.records import Grade
from rewardmodel.selection import strategies
from rewardmodel.selection.picks import Candidate, Reason, Selection
from rewardmodel.selection.strategies import Strategy

# So many times the batch is kept, since the exact scores and a cap on each problem may reorder the last ones.
MARGIN = 1.1
# An unread step is taken to score no more than this quantile of the leaders' steps.
OPTIMISM = 0.65
ENOUGH_STEPS = 50


class Contenders:
    """The solutions that lead so far for a batch, and so the score that any other has to reach."""

    def __init__(self, strategy: Strategy, batch: Selection, scored: Iterable[Candidate] = ()) -> None:
        self._strategy, self._batch = strategy, batch
        self._size = math.ceil(batch.size * MARGIN)
        self._whole = list(scored)
        self._step_scores: dict[int, Sequence[float]] = {}
        self._bars, self._best_step = {Reason.CONVINCING_WRONG: 0.0, Reason.TOP_SCORING: 0.0}, 1.0
        self.leaders: list[int] = []
        """The ids of the solutions that the strategy would pick by their scores."""
        self._rank()

    def may_lead(self, candidate: Candidate, step_scores: Sequence[float], steps: int) -> bool:
        """Whether a solution of so many steps is worth reading on, given the scores of its first ones."""
        hope = math.prod(step_scores) * self._best_step ** (steps - len(step_scores))
        bar = min(self._bars.values()) if candidate.grade == Grade.WRONG else self._bars[Reason.TOP_SCORING]
        return hope >= bar

    def add(self, whole: Iterable[tuple[Candidate, Sequence[float]]]) -> None:
        """Take in solutions that were read to their end."""
        for candidate, step_scores in whole:
            self._whole.append(candidate._replace(score=math.prod(step_scores)))
            self._step_scores[candidate.solution] = step_scores
        self._rank()

    def _rank(self) -> None:
        batch = self._batch
        picks = strategies.select(
            self._whole, self._strategy, self._size, per_problem=batch.per_problem, share=batch.wrong_share
        )
        scores = {reason: [p.candidate.score for p in picks if p.reason is reason] for reason in self._bars}
        self.leaders = [pick.candidate.solution for pick in picks if pick.reason in self._bars]
        if len(picks) < self._size:
            return
        self._bars = {reason: min(found, default=math.inf) for reason, found in scores.items()}
        if len(scores[Reason.CONVINCING_WRONG]) < self._strategy.wrong_answers(self._size, batch.wrong_share):
            self._bars[Reason.CONVINCING_WRONG] = 0.0
        steps = [score for pk in self.leaders for score in self._step_scores.get(pk, ())]
        if len(steps) >= ENOUGH_STEPS:
            self._best_step = float(np.quantile(steps, OPTIMISM))
