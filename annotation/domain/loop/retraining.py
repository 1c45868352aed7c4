"""One turn of active learning: train a model, score the pool and open the next batch."""

from typing import Any

from annotation.domain.corpus import annotations, stored_scores
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.labeling import batches
from annotation.domain.learning import registry, scoring, training
from annotation.domain.loop import batch_selection
from annotation.models import Annotation, Solution


def retrain(attempt: Attempt) -> dict[str, Any]:
    """One turn of the loop: train, score the pool, open a batch, then hold the labels against the model."""
    project = attempt.job.project
    result = training.train(attempt)
    project.refresh_from_db(fields=["promoted_model"])
    model = registry.find(project, None)
    plan = batches.Plan(**{**attempt.job.parameters["batch"], "model": model.pk})
    try:
        result |= batch_selection.select_and_open(attempt, plan)
    except batches.NothingToPick as refusal:
        attempt.log(f"No batch was opened. {refusal}")
    if model.rates_steps:
        by_people = annotations.usable(project).filter(source=Annotation.Source.HUMAN)
        labelled = Solution.objects.filter(pk__in=by_people.values("solution"))
        scoring.score(attempt, model, labelled, "Checking the labels against the model")
        stored_scores.measure_disputes(project, by_people)
    return result
