"""Finding the first wrong step, scored as ProcessBench does."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardmodel.evaluation.candidates import EvaluatedSolution
from rewardmodel.evaluation.intervals import interval
from rewardmodel.scoring.scores import predicted_error

DEFAULT_THRESHOLD = 0.5
LONGEST_RULE = 20

Counts = NDArray[np.int64]


def f1(flawed: Any, clean: Any) -> Any:
    """The harmonic mean of the accuracy on flawed solutions and that on clean ones."""
    return 2 * flawed * clean / np.maximum(flawed + clean, 1e-12)


def has_both(labelled: Sequence[EvaluatedSolution]) -> bool:
    return len({solution.first_error is None for solution in labelled}) == 2


def choose_threshold(validation: Sequence[EvaluatedSolution]) -> float:
    """The one with the highest F1. Of several, the middle one."""
    # A solution's first error is found for thresholds above `low`, up to and including `high`.
    bounds = []
    for solution in validation:
        scores, error = solution.step_scores or (), solution.first_error
        bounds.append((-1.0 if error is None else scores[error], min(scores[:error], default=2.0)))
    low, high = np.array(bounds).T
    edges = np.unique(np.clip([0, 1, *low, *high], 0, 1))
    thresholds = (edges[:-1] + edges[1:]) / 2

    def accuracy(part: NDArray[np.bool_]) -> NDArray[np.float64]:
        findable = part & (low < high)
        above, past = (np.searchsorted(np.sort(bound[findable]), thresholds) for bound in (low, high))
        return (above - past) / part.sum()

    values = f1(accuracy(low >= 0), accuracy(low < 0))
    best = thresholds[values == values.max()]
    return float(best[len(best) // 2])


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
