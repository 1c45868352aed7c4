"""How well a model predicts the ratings of single steps."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from sklearn.metrics import roc_auc_score

from rewardmodel.core.records import Rating, StepProbabilities

# A position's own ratings outweigh the overall mix once there are more than this many.
POSITION_PRIOR = 10


def by_position(
    known_positions: Sequence[int],
    known: Sequence[Rating],
    positions: Sequence[int],
    classes: Sequence[Rating] = tuple(Rating),
) -> list[StepProbabilities]:
    """The baseline that reads no text: how steps at the same place in a solution were rated before."""
    overall, seen = Counter(known), Counter(known_positions)
    here = Counter(zip(known_positions, known, strict=True))

    def share(position: int, rating: Rating) -> float:
        usual = (overall[rating] + 1) / (len(known) + len(classes)) if rating in classes else 0
        return (here[position, rating] + POSITION_PRIOR * usual) / (seen[position] + POSITION_PRIOR)

    return [StepProbabilities(*(share(position, rating) for rating in Rating)) for position in positions]


def log_loss(ratings: Sequence[Rating], predictions: Sequence[StepProbabilities]) -> float | None:
    """The mean negative log-probability of the given rating, in nats."""
    chances = [getattr(step, rating.name.lower()) for rating, step in zip(ratings, predictions, strict=True)]
    return fmean(-math.log(max(chance, sys.float_info.epsilon)) for chance in chances) if chances else None


def auc(sound: Sequence[bool], scores: Sequence[float]) -> float | None:
    """The chance that a sound item outscores a flawed one. None unless there are both."""
    return float(roc_auc_score(sound, scores)) if len(set(sound)) == 2 else None


def rating_auc(ratings: Sequence[Rating], predictions: Sequence[StepProbabilities]) -> float | None:
    return auc([rating is not Rating.NEGATIVE for rating in ratings], [step.score for step in predictions])
