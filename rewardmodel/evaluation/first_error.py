"""Finding the first wrong step, scored as ProcessBench does."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.evaluation.intervals import interval
from rewardmodel.scoring.scores import predicted_error

LONGEST_RULE = 20

MAX_THRESHOLDS = 500
SOLUTIONS_TO_SMOOTH = 20
SMOOTHING = 0.5
LEAST_SCORE = 1e-6
# The shares flagged in validation and test are far apart when their gap exceeds both of these.
LARGE_SHIFT, SHIFT_STANDARD_ERRORS = 0.15, 2.5

Counts = NDArray[np.int64]
Scores = NDArray[np.float64]


def f1(flawed: Any, clean: Any) -> Any:
    """The harmonic mean of the accuracy on flawed solutions and that on clean ones."""
    return 2 * flawed * clean / np.maximum(flawed + clean, 1e-12)


def has_both(labelled: Sequence[EvaluatedSolution]) -> bool:
    """Whether there are both flawed and clean solutions, without which there is no F1."""
    return len({solution.first_error is None for solution in labelled}) == 2


def choose_threshold(validation: Sequence[EvaluatedSolution]) -> float:
    """Return the threshold with the highest first-error F1 on `validation`, after smoothing.

    F1 is a jagged function of the threshold, and its highest spike is mostly luck. So each score is blurred
    with a logistic kernel on its log-odds, which finds the middle of the range of good thresholds.
    """
    # A solution's verdict is right for thresholds above `low`, up to and including `high`.
    bounds = []
    for solution in validation:
        scores, error = solution.step_scores or (), solution.first_error
        bounds.append((-1.0 if error is None else scores[error], min(scores[:error], default=2.0)))
    low, high = np.array(bounds).T
    flawed = np.asarray(low >= 0)
    edges = np.unique(np.clip([0, 1, *low, *high], 0, 1))
    thresholds = (edges[:-1] + edges[1:]) / 2
    thresholds = thresholds[:: len(thresholds) // MAX_THRESHOLDS + 1]

    bandwidth = _bandwidth(np.minimum(low, high, out=high.copy(), where=flawed))
    if bandwidth:
        above, past = (
            expit((logit(thresholds) - _log_odds(bound)[:, None]) / bandwidth) for bound in (low, high)
        )
        hits = np.maximum(above - past, 0)
    else:
        hits = (low[:, None] < thresholds) & (thresholds <= high[:, None])
    values = f1(hits[flawed].mean(0), hits[~flawed].mean(0))
    best = thresholds[values == values.max()]
    return float(best[len(best) // 2])


def _bandwidth(lowest_scores: Scores) -> float:
    """A kernel's width in log-odds, after Silverman's rule. It is 0 with too few scores to tell."""
    if len(lowest_scores) < SOLUTIONS_TO_SMOOTH:
        return 0.0
    odds = _log_odds(np.clip(lowest_scores, 0, 1))
    first, third = np.percentile(odds, [25, 75])
    return float(SMOOTHING * min(odds.std(), (third - first) / 1.34) * len(odds) ** -0.2)


def _log_odds(bounds: Scores) -> Scores:
    """The logit of each score, kept finite. A bound outside 0 to 1 stands for none, and becomes infinite."""
    finite = logit(np.clip(bounds, LEAST_SCORE, 1 - LEAST_SCORE))
    return np.select([bounds < 0, bounds > 1], [-np.inf, np.inf], finite)


def flagged_shares(
    validation: Sequence[EvaluatedSolution], test: Sequence[EvaluatedSolution], threshold: float
) -> dict[str, Any]:
    """The share of solutions with a step under the threshold in each split, and a warning if they differ.

    A large gap means that the threshold may not suit the test solutions. One that chance explains is ignored.
    """
    flags = [
        [predicted_error(solution.step_scores or (), threshold) is not None for solution in part]
        for part in (validation, test)
    ]
    expected, found, pooled = fmean(flags[0]), fmean(flags[1]), fmean(flags[0] + flags[1])
    standard_error = math.sqrt(pooled * (1 - pooled) * (1 / len(validation) + 1 / len(test)))
    warning = None
    if abs(found - expected) > max(LARGE_SHIFT, SHIFT_STANDARD_ERRORS * standard_error):
        warning = (
            f"The threshold flags {found:.0%} of the test solutions, but {expected:.0%} of the validation "
            "solutions on which it was chosen. Unless their error rates differ that much, it does not carry "
            "over, and the F1 understates the model. Label validation solutions from the same generators and "
            "kinds of problem as the test's."
        )
    return {"validation": expected, "test": found, "warning": warning}


def measure(labelled: Sequence[EvaluatedSolution], threshold: float) -> dict[str, Any]:
    hits = [predicted_error(s.step_scores or (), threshold) == s.first_error for s in labelled]
    by_problem: dict[Any, NDArray[np.float64]] = defaultdict(lambda: np.zeros(4))
    for solution, hit in zip(labelled, hits, strict=True):
        is_flawed = solution.first_error is not None
        by_problem[solution.problem] += [hit and is_flawed, is_flawed, hit and not is_flawed, not is_flawed]
    counts = list(by_problem.values())
    found, flawed, passed, clean = map(int, sum(counts, np.zeros(4)))
    both = bool(flawed and clean)
    return {
        "f1": float(f1(found / flawed, passed / clean)) if both else None,
        "interval": interval(counts, lambda m: f1(*(m[::2] / np.maximum(m[1::2], 1e-12)))) if both else None,
        "flawed": flawed,
        "flawed_accuracy": found / flawed if flawed else None,
        "clean": clean,
        "clean_accuracy": passed / clean if clean else None,
    }


def baselines(validation: Sequence[EvaluatedSolution], test: Sequence[EvaluatedSolution]) -> dict[str, float]:
    """The F1 of rules that read no text, each tuned on `validation` like the model's threshold.

    `random` rejects each step with one fixed chance. `length` blames one fixed step in any solution with more
    than some number of steps.
    """
    rules: dict[str, tuple[Any, Iterable[Any]]] = {
        "random": (_by_chance, np.arange(1, 100) / 100),
        "length": (
            _by_length,
            [rule for rule in product(range(LONGEST_RULE), repeat=2) if rule[1] <= rule[0]],
        ),
    }
    tuning, measuring = (
        np.array([(-1 if s.first_error is None else s.first_error, s.steps) for s in part]).T
        for part in (validation, test)
    )
    return {
        name: rule(*measuring, max(options, key=partial(rule, *tuning)))
        for name, (rule, options) in rules.items()
    }


def _by_chance(errors: Counts, lengths: Counts, chance: float) -> float:
    return _f1_of(np.where(errors < 0, (1 - chance) ** lengths, (1 - chance) ** errors * chance), errors)


def _by_length(errors: Counts, lengths: Counts, rule: tuple[int, int]) -> float:
    return _f1_of(np.where(lengths > rule[0], rule[1], -1) == errors, errors)


def _f1_of(hits: NDArray[Any], errors: Counts) -> float:
    return float(f1(hits[errors >= 0].mean(), hits[errors < 0].mean()))
