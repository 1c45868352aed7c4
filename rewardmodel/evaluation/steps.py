"""How well a PRM predicts the ratings of single steps."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from sklearn.metrics import roc_auc_score

from rewardmodel.records import Rating, StepProbabilities


def class_frequencies(ratings: Sequence[Rating]) -> StepProbabilities:
    """The prediction that ignores the text. One is added to each count, so that no rating is impossible."""
    counts = Counter(ratings)
    return StepProbabilities(*((counts[rating] + 1) / (len(ratings) + len(Rating)) for rating in Rating))


def log_loss(ratings: Sequence[Rating], predictions: Sequence[StepProbabilities]) -> float | None:
    """The mean negative log-probability of the given rating, in nats."""
    chances = [getattr(step, rating.name.lower()) for rating, step in zip(ratings, predictions, strict=True)]
    return fmean(-math.log(max(chance, sys.float_info.epsilon)) for chance in chances) if chances else None


def auc(sound: Sequence[bool], scores: Sequence[float]) -> float | None:
    """The chance that a sound item outscores a flawed one. None unless there are both."""
    return float(roc_auc_score(sound, scores)) if len(set(sound)) == 2 else None
