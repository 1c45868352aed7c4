"""Calibration: reliability diagrams, expected calibration error and temperature scaling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit, logit

BINS = 10
TEMPERATURES = (0.05, 20.0)

# Scores, each with whether it came true.
Forecasts = Sequence[tuple[float, bool]]


def measure(validation: Forecasts, test: Forecasts) -> dict[str, Any]:
    """Measure calibration on `test`, before and after scaling by a temperature fitted on `validation`."""
    scores, truth = np.array(test, dtype=float).T
    temperature = fit_temperature(validation) if len({true for _, true in validation}) == 2 else None
    return {
        "count": len(test),
        "temperature": temperature,
        "before": reliability(scores, truth),
        "after": reliability(expit(_log_odds(scores) / temperature), truth) if temperature else None,
    }


def fit_temperature(forecasts: Forecasts) -> float:
    scores, truth = np.array(forecasts, dtype=float).T
    margins = _log_odds(scores) * (2 * truth - 1)
    fit = minimize_scalar(lambda t: -log_expit(margins / np.exp(t)).mean(), bounds=np.log(TEMPERATURES))
    return float(np.exp(fit.x))


def reliability(scores: NDArray[np.float64], truth: NDArray[np.float64]) -> dict[str, Any]:
    """Return the reliability diagram's equal-width bins, and the expected calibration error over them."""
    place = np.minimum((scores * BINS).astype(int), BINS - 1)
    bins = [
        {
            "score": float(scores[inside].mean()),
            "true": float(truth[inside].mean()),
            "count": int(inside.sum()),
        }
        for inside in (place == number for number in np.unique(place))
    ]
    return {"ece": sum(b["count"] * abs(b["score"] - b["true"]) for b in bins) / len(scores), "bins": bins}


def _log_odds(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return logit(np.clip(scores, 1e-7, 1 - 1e-7))
