"""How many times fewer labels one way of picking needs than another."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardmodel.evaluation.intervals import RESAMPLES

METHOD = (
    "Accuracy is fitted by least squares as two parallel lines in the logarithm of the cost. The ratio is "
    "how many times more the uniform line spends for the same accuracy. Its 95% interval is from resampling "
    "seeds and test problems together."
)


def ratio(costs: NDArray[Any], accuracies: NDArray[Any]) -> float:
    """Both are by arm, seed and budget, with the baseline first. NaN where more labels do not help."""
    x, y = np.log(costs).reshape(2, -1), accuracies.reshape(2, -1)
    dx, dy = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    slope = (dx * dy).sum() / (dx * dx).sum()
    if slope < 1e-9:
        return math.nan
    shift = (y[1].mean() - y[0].mean()) / slope - (x[1].mean() - x[0].mean())
    return math.exp(np.clip(shift, -20, 20))


def efficiency(costs: NDArray[Any], accuracies: NDArray[Any]) -> dict[str, Any]:
    """`accuracies` has a last axis of problems. What cannot be told from these runs is None."""
    random, (_, seeds, _, problems) = np.random.default_rng(0), accuracies.shape
    draws = []
    for _ in range(RESAMPLES):
        chosen, weights = (
            random.integers(seeds, size=seeds),
            random.multinomial(problems, [1 / problems] * problems),
        )
        draws.append(ratio(costs[:, chosen], accuracies[:, chosen] @ weights / problems))
    value = ratio(costs, accuracies.mean(-1))
    sloped = not math.isnan(value) and np.isnan(draws).mean() < 0.025
    return {
        "ratio": None if math.isnan(value) else value,
        "interval": np.nanpercentile(draws, [2.5, 97.5]).tolist() if sloped else None,
    }


def in_words(found: dict[str, Any]) -> str:
    return "{:.2f} times ({:.2f} to {:.2f})".format(found["ratio"], *found["interval"])
