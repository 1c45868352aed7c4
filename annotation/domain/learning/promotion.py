"""Whether a new model takes over. The paper found retraining the selector unstable, so it must earn it."""

import math
from statistics import fmean
from typing import Any

from django.db import transaction

from annotation.domain.corpus import annotations, splits
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.learning import registry, scoring
from annotation.models import ModelVersion, Problem, Solution, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, Split

ENOUGH_SOLUTIONS = 50
_LEAST_CHANCE = 1e-7


@transaction.atomic
def promote_by_hand(model: ModelVersion, by: User) -> None:
    registry.promote(model, by)
    scoring.check_labels_later(model, by)


@transaction.atomic
def roll_back(model: ModelVersion, by: User) -> ModelVersion:
    """Undo a model's promotion, and return the model that takes over again."""
    earlier = registry.roll_back(model, by)
    scoring.check_labels_later(earlier, by)
    return earlier


def consider(attempt: Attempt, model: ModelVersion) -> None:
    """Decide whether a newly trained model is promoted, and store the reason with the model."""
    if model.verdict:
        return
    verdict = _verdict(attempt, model)
    with attempt.writing():
        model.project.refresh_from_db(fields=["promoted_model", "promotion_pinned"])
        if model.project.promotion_pinned and model.project.promoted_model_id:
            verdict = {
                "promoted": False,
                "reason": f"The promoted {model.project.promoted_model} is pinned.",
            }
        model.verdict = verdict
        model.save(update_fields=["verdict"])
        if verdict["promoted"]:
            registry.promote(model, attempt.job.created_by, verdict["reason"])
    attempt.log(
        f"{'It now picks' if verdict['promoted'] else 'It does not pick'} the batches. {verdict['reason']}"
    )


def _verdict(attempt: Attempt, model: ModelVersion) -> dict[str, Any]:
    project = model.project
    project.refresh_from_db(fields=["promoted_model", "promotion_pinned"])
    present = project.promoted_model
    if present is None:
        return {"promoted": True, "reason": "It is the first model."}
    if project.promotion_pinned or not model.rates_steps:
        return {"promoted": False, "reason": "" if model.rates_steps else "An ORM is promoted only by hand."}

    labels = annotations.exclude_model_selected(annotations.settled(project)).filter(
        solution__problem__split=Split.VALIDATION
    )
    ratings = {
        group[0].solution_id: annotations.trajectory(group).ratings
        for group in annotations.by_solution(labels)
    }
    scores: list[dict[int, Any]] = []
    if len(ratings) >= ENOUGH_SOLUTIONS and present.rates_steps:
        solutions = Solution.objects.filter(pk__in=labels.values("solution"))
        splits.pin(attempt, Problem.objects.filter(pk__in=solutions.values("problem")))
        for each in (model, present):
            try:
                scoring.score(attempt, each, solutions, f"Scoring the validation labels with {each}")
            except Refusal as refusal:
                return {"promoted": False, "reason": f"It could not be compared with {present}. {refusal}"}
            scores.append(
                dict(each.scores.filter(solution__in=solutions).values_list("solution", "step_scores"))
            )
    both = [
        pk
        for pk in ratings
        if scores and all(pk in of_one for of_one in scores) and set(ratings[pk]) != {None}
    ]
    if len(both) < ENOUGH_SOLUTIONS:
        reason = f"Unchecked: comparing two PRMs takes {ENOUGH_SOLUTIONS} labelled validation solutions."
        return {"promoted": True, "unchecked": True, "reason": reason}
    ours, theirs = (
        fmean(
            -math.log(max(1 - score if rating is Rating.NEGATIVE else score, _LEAST_CHANCE))
            for pk in both
            for rating, score in zip(ratings[pk], of_one[pk], strict=False)
            if rating is not None
        )
        for of_one in scores
    )
    reason = (
        f"Log loss on {len(both):,} validation solutions: {ours:.3f}, against {theirs:.3f} for {present}."
    )
    return {"promoted": ours <= theirs, "reason": reason}
