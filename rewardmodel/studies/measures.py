"""The measures of a PRM on held-out problems, kept for each problem so that problems can be resampled."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardmodel.evaluation import first_error
from rewardmodel.evaluation.candidates import EvaluatedSolution, grouped
from rewardmodel.scoring.scores import DEFAULT_THRESHOLD, predicted_error
from rewardmodel.studies import trials
from rewardmodel.studies.material import Item
from rewardmodel.studies.panels import TRIVIAL_RULE

# A row of numbers for each problem. A measure is a function of the columns' means.
Rows = list[list[float]]


class Measure(StrEnum):
    BEST_OF_N = "best_of_n"
    FIRST_ERROR = "first_error_f1"

    def of_means(self, means: NDArray[Any]) -> Any:
        """Compute the measure from the means of its rows, whose columns are the last axis."""
        if self is Measure.BEST_OF_N:
            return means[..., 0]
        found, flawed, passed, clean = np.moveaxis(means, -1, 0)
        return first_error.f1(found / np.maximum(flawed, 1e-12), passed / np.maximum(clean, 1e-12))

    def of(self, rows: Rows) -> float:
        return float(self.of_means(np.mean(rows, axis=0)))


def possible(items: Sequence[Item]) -> list[Measure]:
    """List the measures that can tell models apart on these solutions."""
    found = [Measure.BEST_OF_N] if trials.leave_a_choice(items) else []
    if not first_error.has_both(_labelled(trials.candidates(items))):
        return found
    # Where most problems have one sample, as in public sets of labels, best-of-N is little but noise.
    has_samples = median(Counter(item.problem for item in items).values()) > 1
    return [*found, Measure.FIRST_ERROR] if has_samples else [Measure.FIRST_ERROR]


def threshold(validation: Sequence[EvaluatedSolution]) -> float:
    """Choose the score under which a step counts as wrong, as an evaluation does."""
    scored = [solution for solution in _labelled(validation) if solution.step_scores]
    return first_error.choose_threshold(scored) if first_error.has_both(scored) else DEFAULT_THRESHOLD


def rows(measure: Measure, solutions: Sequence[EvaluatedSolution], cutoff: float) -> Rows:
    if measure is Measure.BEST_OF_N:
        return [[accuracy] for accuracy in trials.best_of_n(solutions)]
    by_problem = grouped(_labelled(solutions), lambda solution: solution.problem)
    return [np.sum([_counts(s, cutoff) for s in ours], axis=0).tolist() for ours in by_problem.values()]


def _counts(solution: EvaluatedSolution, cutoff: float) -> list[bool]:
    """Whether its error was found, it has one, it rightly passed, and it is clean. Unscored, it is a miss."""
    error, scores = solution.first_error, solution.step_scores
    hit, flawed = bool(scores) and predicted_error(scores or (), cutoff) == error, error is not None
    return [hit and flawed, flawed, hit and not flawed, not flawed]


def baselines(measure: Measure, validation: Sequence[Item], items: Sequence[Item]) -> dict[str, float]:
    if measure is Measure.BEST_OF_N:
        return trials.baselines(items)
    tuning, measuring = (_labelled(trials.candidates(part)) for part in (validation, items))
    if not first_error.has_both(tuning):
        return {}
    return {TRIVIAL_RULE: max(first_error.baselines(tuning, measuring).values())}


def _labelled(solutions: Sequence[EvaluatedSolution]) -> list[EvaluatedSolution]:
    return [solution for solution in solutions if solution.ratings]
