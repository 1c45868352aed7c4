"""Several judges' votes on one solution, as one verdict and as scores."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rewardmodel.core.records import Rating

FirstError = int | None
# The score of a step that no vote rated, which lies after the error that each of them found.
UNRATED_SCORE = 0.5


class Consensus(NamedTuple):
    first_error: FirstError
    confidence: float
    """The share of the panel behind this verdict. A judge that gave none counts against it."""
    clean: float
    """The share of the votes that find no error."""
    disagreement: float
    """The entropy of the votes, in bits."""


def plurality(weights: Counter[FirstError]) -> FirstError:
    """The verdict with the most weight. Of equals, that which came first."""
    return max(weights, key=lambda verdict: round(weights[verdict], 9))


def consensus(judges: Iterable[Sequence[FirstError]], panel_size: int) -> Consensus:
    """Combine each judge's votes. Every judge weighs the same, however many votes it has."""
    weights: Counter[FirstError] = Counter()
    for votes in judges:
        for vote in votes:
            weights[vote] += 1 / len(votes)  # type: ignore[assignment]
    verdict, total = plurality(weights), sum(weights.values())
    entropy = sum(weight / total * math.log2(total / weight) for weight in weights.values())
    confidence, clean = weights[verdict] / panel_size, weights[None] / total
    return Consensus(verdict, *(round(share, 9) for share in (confidence, clean, entropy)))


def step_scores(judges: Iterable[Sequence[Sequence[Rating | None]]], steps: int) -> list[float]:
    """For each step, the share that passes it of the votes that rate it. A vote is a list of ratings."""
    passed, rated = [0.0] * steps, [0.0] * steps
    for votes in judges:
        for ratings in votes:
            for step, rating in enumerate(ratings[:steps]):
                rated[step] += (rating is not None) / len(votes)
                passed[step] += (rating not in (None, Rating.NEGATIVE)) / len(votes)
    return [ok / total if total else UNRATED_SCORE for ok, total in zip(passed, rated, strict=True)]
