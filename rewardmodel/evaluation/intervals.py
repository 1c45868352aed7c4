"""Intervals from resampling problems, since the solutions of one problem are not independent."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def interval(rows: ArrayLike, statistic: Callable[[Any], Any] = lambda means: means) -> list[Any]:
    """The 95% interval, low then high, of a statistic of the columns' means. A row is a problem."""
    table = np.asarray(rows, dtype=float)
    random = np.random.default_rng(0)
    values = [
        statistic(table[random.integers(len(table), size=len(table))].mean(0)) for _ in range(RESAMPLES)
    ]
    return np.percentile(values, [2.5, 97.5], axis=0).tolist()
