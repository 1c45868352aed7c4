"""Label efficiency: how many times fewer labels one strategy needs than another."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardmodel.evaluation.intervals import RESAMPLES

METHOD = (
    "Each measure is fitted by least squares as two parallel lines in the logarithm of the cost. The ratio "
    "is how many times more the uniform line spends for the same result. Its 95% interval is from "
    "resampling seeds and problems together."
)


def ratio(costs: NDArray[Any], values: NDArray[Any]) -> float:
    """Both arrays are by arm, seed and budget, with the baseline first. NaN where more labels do not help."""
    x, y = np.log(costs).reshape(2, -1), values.reshape(2, -1)
    x_means, y_means = x.mean(1), y.mean(1)
    dx, dy = x - x_means[:, None], y - y_means[:, None]
    slope = np.vdot(dx, dy) / np.vdot(dx, dx)
    if slope < 1e-9:
        return math.nan
    shift = (y_means[1] - y_means[0]) / slope - (x_means[1] - x_means[0])
    return math.exp(min(max(shift, -20), 20))


def efficiency(
    costs: NDArray[Any], rows: NDArray[Any], measure: Callable[[NDArray[Any]], Any]
) -> dict[str, Any]:
    """Return the ratio and its bootstrap interval. Either is None if these runs cannot tell it.

    `rows` is by arm, seed, budget, problem and column. `measure` takes the means over problems.
    """
    random, (_, seeds, _, problems, _) = np.random.default_rng(0), rows.shape
    weights = random.multinomial(problems, [1 / problems] * problems, size=RESAMPLES) / problems
    resampled = measure(np.tensordot(weights, rows, axes=(1, 3)))
    draws = [
        ratio(costs[:, chosen], values[:, chosen])
        for chosen, values in zip(random.integers(seeds, size=(RESAMPLES, seeds)), resampled, strict=True)
    ]
    value = ratio(costs, measure(rows.mean(3)))
    sloped = not math.isnan(value) and np.isnan(draws).mean() < 0.025
    return {
        "ratio": None if math.isnan(value) else value,
        "interval": np.nanpercentile(draws, [2.5, 97.5]).tolist() if sloped else None,
    }


def in_words(found: dict[str, Any]) -> str:
    return "{:.2f} times ({:.2f} to {:.2f})".format(found["ratio"], *found["interval"])
