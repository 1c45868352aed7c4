"""From the scores of steps to the score of a solution."""

import math
import statistics
from collections.abc import Sequence
from enum import StrEnum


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


def uncertainty(step_scores: Sequence[float]) -> float:
    """The highest entropy, in bits, up to the first predicted error: a labeler would stop there."""
    highest = 0.0
    for score in step_scores:
        highest = max(highest, -sum(p * math.log2(p) for p in (score, 1 - score) if p > 0))
        if score < 0.5:
            break
    return highest
