"""From the scores of steps to the score of a solution."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import zip_longest

from rewardmodel.core.records import StepProbabilities

# A step that scores below this is taken for an error, unless validation labels give a better threshold.
DEFAULT_THRESHOLD = 0.5


class Reduce(StrEnum):
    PRODUCT = "product"
    MIN = "min"
    MEAN = "mean"
    LAST = "last"

    def __call__(self, step_scores: Sequence[float]) -> float:
        match self:
            case Reduce.PRODUCT:
                return math.prod(step_scores)
            case Reduce.MIN:
                return min(step_scores)
            case Reduce.MEAN:
                return statistics.fmean(step_scores)
            case Reduce.LAST:
                return step_scores[-1]


def predicted_error(step_scores: Sequence[float], threshold: float) -> int | None:
    """Index of the first step that scores under the threshold."""
    return next((i for i, score in enumerate(step_scores) if score < threshold), None)


@dataclass(frozen=True)
class ScoredSolution:
    """What a model says of one solution.

    Attributes:
        steps: The steps that were scored.
        ends: Where each step ends in the completion, as an index for slicing. For a solution that came as
            a list, the completion is its steps joined by newlines.
        tokens: The length of the problem and the solution together.
        score: The product of the step scores, or an ORM's score at the end. None, with no step scores, if the
            solution is empty or longer than the model reads.
        probabilities: Negative, neutral and positive for each step.
        spread: For each step, the standard deviation of its score over the heads of an ensemble, if any.
    """

    steps: list[str]
    ends: list[int]
    tokens: int
    score: float | None = None
    probabilities: list[StepProbabilities] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)

    @property
    def step_scores(self) -> list[float]:
        return [step.score for step in self.probabilities]

    def first_error(self, threshold: float = 0.5) -> int | None:
        return predicted_error(self.step_scores, threshold)


def uncertainty(step_scores: Sequence[float], spread: Sequence[float] = ()) -> float:
    """Return the highest uncertainty of any step up to the first predicted error, where a labeler stops.

    A step counts its entropy in bits and twice the spread of an ensemble's heads, so each gives 0 to 1.
    """
    highest = 0.0
    for score, deviation in zip_longest(step_scores, spread, fillvalue=0.0):
        entropy = -sum(p * math.log2(p) for p in (score, 1 - score) if p > 0)
        highest = max(highest, entropy + 2 * deviation)
        if score < DEFAULT_THRESHOLD:
            break
    return highest
