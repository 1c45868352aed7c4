"""Everything that is measured of a model on test problems, as one JSON document."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation import calibration, curves, first_error, steps
from rewardmodel.evaluation.candidates import EvaluatedSolution, largest_groups
from rewardmodel.scoring.scores import DEFAULT_THRESHOLD, Reduce, predicted_error

FORMAT = 1
LISTED_FALSE_POSITIVES = 20

Report = dict[str, Any]


def evaluate(
    test: Sequence[EvaluatedSolution],
    validation: Sequence[EvaluatedSolution] = (),
    reduce: Reduce | None = None,
    progress: Progress | None = None,
) -> Report:
    """Return the report on `test`, without the parts for which there is no data.

    `validation` only sets the first-error threshold and the temperature.
    """
    labelled, tuning = ([s for s in part if s.rated_steps()] for part in (test, validation))
    tuned = first_error.has_both(tuning)
    threshold = first_error.choose_threshold(tuning) if tuned else DEFAULT_THRESHOLD
    report: Report = {
        "format": FORMAT,
        "reduce": reduce,
        "problems": len({solution.problem for solution in test}),
        "solutions": len(test),
        "unscored": sum(solution.score is None for solution in test),
        "breakdowns": {},
    }
    report |= curves.measure(test, reduce, progress or Progress())
    if labelled:
        report["first_error"] = _first_error(labelled, tuning if tuned else [], threshold)
        for name in ("subject", "data_set"):
            for group, solutions in largest_groups(labelled, attrgetter(name)).items():
                measured = first_error.measure(solutions, threshold)
                row = report["breakdowns"].setdefault(name, {}).setdefault(group, {})
                row |= {"labelled": len(solutions), "f1": measured["f1"]}
    of = "steps" if labelled else "answers"
    if forecasts := _forecasts(test, of, reduce):
        report["calibration"] = {
            "of": of,
            **calibration.measure(_forecasts(validation, of, reduce), forecasts),
        }
    if right := [solution for solution in test if solution.correct and solution.step_scores]:
        report["false_positives"] = _false_positives(right, threshold)
    return report


def _first_error(
    labelled: Sequence[EvaluatedSolution], tuning: Sequence[EvaluatedSolution], threshold: float
) -> Report:
    positions, ratings, scores = zip(*(step for s in labelled for step in s.rated_steps()), strict=True)
    known = [step for solution in tuning for step in solution.rated_steps()]
    position_baseline = steps.by_position([step[0] for step in known], [step[1] for step in known], positions)
    comparable = bool(tuning) and first_error.has_both(labelled)
    return {
        **first_error.measure(labelled, threshold),
        "threshold": threshold,
        "threshold_solutions": len(tuning),
        "flagged": first_error.flagged_shares(tuning, labelled, threshold) if tuning else None,
        "baselines": first_error.baselines(tuning, labelled) if comparable else {},
        "steps": len(ratings),
        "step_auc": steps.auc([rating is not Rating.NEGATIVE for rating in ratings], scores),
        "baseline_step_auc": steps.rating_auc(ratings, position_baseline),
    }


def _forecasts(
    solutions: Sequence[EvaluatedSolution], of: str, reduce: Reduce | None
) -> calibration.Forecasts:
    if of == "steps":
        return [(score, r is not Rating.NEGATIVE) for s in solutions for _, r, score in s.rated_steps()]
    graded = [(s.scored_by(reduce), s.correct) for s in solutions if s.grade is not Grade.UNDECIDED]
    scored = [(score, correct) for score, correct in graded if score is not None]
    return scored if all(0 <= score <= 1 for score, _ in scored) else []


def _false_positives(right: Sequence[EvaluatedSolution], threshold: float) -> Report:
    """Count the solutions with a right answer in which the model rejects a step, and list the lowest."""
    errors = ((solution, predicted_error(solution.step_scores or (), threshold)) for solution in right)
    rejected = [(s, step, (s.step_scores or ())[step]) for s, step in errors if step is not None]
    labelled = [solution for solution, _, _ in rejected if solution.ratings]
    return {
        "threshold": threshold,
        "right_answers": len(right),
        "rejected": len(rejected),
        "labelled": len(labelled),
        "confirmed": sum(solution.first_error is not None for solution in labelled),
        "lowest": [
            {"solution": solution.id, "step": step, "score": score}
            for solution, step, score in sorted(rejected, key=lambda row: row[2])[:LISTED_FALSE_POSITIVES]
        ],
    }
