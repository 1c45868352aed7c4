"""What more labels are likely to gain, from a power law fitted to a project's learning curve."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

FEWEST_POINTS = 3
# A perfect AUC has no logarithm of its shortfall.
LEAST_SHORTFALL = 1e-3


class Forecast(NamedTuple):
    more: int
    gain: float
    low: float
    high: float
    """`low` and `high` are the range of the gain when any one point is left out of the fit."""


def forecast(auc_by_size: Mapping[int, float], more: int) -> Forecast | None:
    """The gain in AUC from `more` labelled solutions, taking 1 - AUC to fall as a power of their number."""
    points = sorted((size, auc) for size, auc in auc_by_size.items() if size > 0)
    if len(points) < FEWEST_POINTS:
        return None
    sizes, aucs = np.array(points).T
    x, y = np.log(sizes), np.log(np.maximum(1 - aucs, LEAST_SHORTFALL))

    def gain(kept: np.ndarray) -> float:
        exponent = np.cov(x[kept], y[kept])[0, 1] / x[kept].var(ddof=1)
        # More labels are not expected to do harm, so a curve that has fallen forecasts no gain.
        return float((1 - aucs[-1]) * (1 - (1 + more / sizes[-1]) ** min(exponent, 0)))

    everything = np.arange(len(points))
    gains = [gain(everything), *(gain(everything != left_out) for left_out in everything)]
    return Forecast(more, gains[0], min(gains), max(gains))
