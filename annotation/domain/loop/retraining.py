"""One turn of active learning: train a model, score the pool and open the next batch."""

from collections.abc import Iterator
from typing import Any

from django.core.files import File
from django.db import transaction

from annotation.domain.core import projects, uploads
from annotation.domain.core.errors import Conflict
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.labeling import batches
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import scoring, training
from annotation.domain.learning.training import Recipe, TrainingRequest
from annotation.domain.loop import batch_selection
from annotation.models import Job, Project, User


class RetrainingRequest(TrainingRequest):
    batch: BatchPlan


def start(
    project: Project,
    recipe: Recipe,
    plan: BatchPlan,
    by: User | None,
    math_text: File | None = None,
    **fields: Any,
) -> Job:
    training.require_allowed(project, recipe.base_model)
    plan = plan.or_mode(project.default_mode)
    batch_selection.check(project, plan)
    request = RetrainingRequest(training=training.checked(project, recipe), batch=plan)
    with uploads.kept(project, math_text) as upload, transaction.atomic():
        projects.lock(project)
        if job_queue.running(project).filter(kind=RETRAIN.name).exists():
            raise Conflict("A retrain is already under way. Wait for it, or cancel it.")
        return RETRAIN.enqueue(project, request, by, upload=upload, **fields)


def _retrain(attempt: Attempt, request: RetrainingRequest) -> Result:
    project = attempt.job.project
    result = training.train(attempt, request)
    project.refresh_from_db(fields=["promoted_model"])
    try:
        # The promoted model picks, unless the plan names another.
        result |= batch_selection.select_and_open(attempt, request.batch)
    except batches.NothingToPick as refusal:
        attempt.log(f"No batch was opened. {refusal}")
    attempt.keep(result)
    scoring.check_labels(attempt)
    return result


def _kept(job: Job) -> Iterator[str]:
    yield from training.what_training_kept(job)
    yield batch_selection.opened_or_not(job)


RETRAIN = JobType(
    "retrain",
    "Retrain and select",
    RetrainingRequest,
    _retrain,
    Job.Lane.MODEL,
    form="train",
    kept=_kept,
    links=(
        Link("See batch {generation}", "batch", "generation"),
        Link("See model {model}", "model", "model"),
        Link("Open a batch", "new-batch", unless="generation"),
    ),
)
