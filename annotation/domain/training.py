"""Training a project's next model, and the retrain that goes on to pick the next batch."""

import shutil
from dataclasses import asdict
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import transaction

from annotation.domain import annotations, batches, jobs, projects, scoring, snapshots
from annotation.domain.errors import Conflict
from annotation.domain.jobs import Attempt
from annotation.models import Annotation, Job, ModelVersion, Project, Solution, User
from rewardmodel.errors import Refusal
from rewardmodel.records import Split
from rewardmodel.settings import TINY, TrainingSettings

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


def default_base(project: Project) -> str:
    latest = project.model_versions.filter(origin=ModelVersion.Origin.TRAINED).order_by("pk").last()
    return latest.base if latest else TINY if project.is_practice else DEFAULT_BASE


@transaction.atomic
def start_retrain(project: Project, training: TrainingSettings, batch: batches.Plan, by: User | None) -> Job:
    projects.lock(project)
    if project.jobs.filter(kind=Job.Kind.RETRAIN, state__in=jobs.ACTIVE).exists():
        raise Conflict("A retrain is already under way. Wait for it, or cancel it.")
    snapshots.require_labels(project)
    parameters = {"training": asdict(training), "batch": asdict(batch)}
    return jobs.enqueue(project, Job.Kind.RETRAIN, Job.Lane.MODEL, parameters, by)


def promote(model: ModelVersion) -> None:
    if model.origin == ModelVersion.Origin.IMPORTED:
        raise Refusal("Imported scores are no model, so they cannot score new solutions.")
    model.project.promoted_model = model
    model.project.save(update_fields=["promoted_model"])


def train(attempt: Attempt) -> dict[str, Any]:
    # An earlier attempt may have got as far as the model.
    model = ModelVersion.objects.filter(job=attempt.job).first() or _new_model(attempt)
    return {"model": model.pk, "path": str(model.path), "metrics": model.metrics}


def _new_model(attempt: Attempt) -> ModelVersion:
    project = attempt.job.project
    wanted = TrainingSettings(**attempt.job.parameters["training"])
    snapshot = snapshots.freeze(attempt)
    splits = snapshots.read(snapshot)
    attempt.advance("Loading the base model")
    from rewardmodel.network import training  # torch stays out of the web process

    folder = settings.HOME / "models" / str(project.pk) / uuid4().hex[:12]
    partial = folder.with_suffix(".partial")
    # The lane is ours, so these are left from attempts that died.
    for leftover in folder.parent.glob("*.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        result = training.train(
            splits[Split.TRAIN],
            splits[Split.VALIDATION],
            wanted,
            partial,
            cache=settings.HOME / "features",
            progress=attempt,
        )
        with attempt.writing():
            model = project.model_versions.create(
                job=attempt.job,
                snapshot=snapshot,
                base=wanted.base_model,
                folder=str(folder.relative_to(settings.HOME)),
                splitter=asdict(project.splitter),
                training_settings=asdict(result.settings),
                metrics=result.metrics,
                losses=result.losses,
            )
            promote(model)
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    attempt.log(f"Trained {model}. It now picks the batches.")
    return model


def retrain(attempt: Attempt) -> dict[str, Any]:
    """One turn of the loop: train, score the pool, open a batch, then hold the labels against the model."""
    project = attempt.job.project
    result = train(attempt)
    model = project.model_versions.get(pk=result["model"])
    plan = batches.Plan(**{**attempt.job.parameters["batch"], "model": model.pk})
    try:
        result |= batches.select_and_open(attempt, plan)
    except batches.NothingToPick as refusal:
        attempt.log(f"No batch was opened. {refusal}")
    by_people = annotations.usable(project).filter(source=Annotation.Source.HUMAN)
    labelled = Solution.objects.filter(pk__in=by_people.values("solution"))
    scoring.score(attempt, model, labelled, "Checking the labels against the model")
    scoring.measure_disputes(project, by_people)
    return result
