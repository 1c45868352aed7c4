"""Intervals that go by problem, since the solutions of one problem are not independent."""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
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


def share_interval(counts: Sequence[tuple[int, int]]) -> list[float] | None:
    """The 95% Wilson interval of a share, from each problem's hits and trials. None without any trial.

    Trials count for less as far as those of one problem go together (Kish's design effect). Unlike a
    bootstrap, it is not too narrow for a few labels that all agree.
    """
    trials = sum(n for _, n in counts)
    if not trials:
        return None
    share = sum(hits for hits, _ in counts) / trials
    clustered = sum((hits - share * n) ** 2 for hits, n in counts)
    size = trials / max(1, clustered / (trials * share * (1 - share))) if 0 < share < 1 else len(counts)
    z = NormalDist().inv_cdf(0.975)
    reach = z * math.sqrt(share * (1 - share) / size + (z / (2 * size)) ** 2)
    ends = ((share + z**2 / (2 * size) + side * reach) / (1 + z**2 / size) for side in (-1, 1))
    return [min(max(round(end, 12), 0.0), 1.0) for end in ends]
