"""Deleting a model that nothing needs, with its scores, evaluations and files."""

from collections.abc import Iterator
from typing import Any

from django.db import models
from pydantic import BaseModel

from annotation.domain.core import audit, project_files, projects, storage
from annotation.domain.core.errors import Conflict
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.models import Job, ModelVersion, Role, User

# The settings of jobs and of the loop that hold a model's id.
MODEL_KEYS = ("model", "orm", "teacher", "warm_start")
# By the foreign key that protects a model.
USES = {"selector": "It picked {}, and is the record of how.", "warm_start": "It was the warm start of {}."}


def _names(settings: Any, model: ModelVersion) -> bool:
    return isinstance(settings, dict) and any(
        (key in MODEL_KEYS and str(value) == str(model.pk)) or _names(value, model)
        for key, value in settings.items()
    )


def needed_for(model: ModelVersion) -> Iterator[str]:
    """Yield each reason why the model has to stay, as a sentence."""
    project = model.project
    if model.origin == ModelVersion.Origin.IMPORTED:
        yield "These scores are part of the imported data, and leave in its exports."
    if model.is_judge:
        yield "It stands for verdicts, which are labels, and has no files."
    if project.promoted_model_id == model.pk:
        yield "It is the promoted model. Promote another first."
    if _names(project.policy, model):
        yield "The loop's policy names it. Choose another model there."
    for job in project.jobs.filter(state__in=job_queue.ACTIVE, parent=None).exclude(kind=DELETE_MODEL.name):
        if job.pk == model.job_id or _names(job.parameters, model):
            yield f"{job} is using it."
    for key in model._meta.get_fields(include_hidden=True):
        if isinstance(key, models.ManyToOneRel) and key.on_delete is models.PROTECT:
            rows = key.field.model._base_manager.filter(**{key.field.name: model}).order_by("pk")
            if listed := ", ".join(str(row).lower() for row in rows[:5]):
                yield USES.get(key.field.name, "It is needed by {}.").format(listed)


def _require_unneeded(model: ModelVersion) -> None:
    if reasons := list(needed_for(model)):
        raise Conflict(" ".join([f"{str(model).capitalize()} cannot be deleted.", *reasons]))


def _own_folder(model: ModelVersion) -> str:
    """The model's folder in the storage. One that a command named is the operator's, and is never touched."""
    return model.folder if model.origin == ModelVersion.Origin.TRAINED else ""


def stored_bytes(model: ModelVersion) -> int:
    folder = _own_folder(model)
    return sum(map(project_files.size, project_files.stored_under(folder))) if folder else 0


class Request(BaseModel):
    """The files are named here, so that an attempt which finds the rows gone can still delete them."""

    model: int
    folder: str
    snapshot_file: str


def start(model: ModelVersion, by: User) -> Job:
    _require_unneeded(model)
    snapshot_file = model.snapshot.file.name if model.snapshot else ""
    request = Request(model=model.pk, folder=_own_folder(model), snapshot_file=snapshot_file or "")
    return DELETE_MODEL.enqueue(model.project, request, by)


def _delete(attempt: Attempt, request: Request) -> Result:
    project = attempt.job.project
    attempt.advance("Deleting the scores")
    with attempt.writing():
        projects.lock(project)
        project.refresh_from_db()
        if model := project.model_versions.filter(pk=request.model).first():
            _require_unneeded(model)
            said, snapshot = f"Deleted {model}, with its scores and evaluations.", model.snapshot
            model.delete()
            if snapshot and not project.model_versions.filter(snapshot=snapshot).exists():
                snapshot.delete()
            audit.record(project, attempt.job.created_by, audit.Kind.DELETION, said)
    attempt.advance("Deleting the files")
    if request.folder:
        project_files.delete_folder(request.folder)
    # Snapshots of the same labels share a file.
    if request.snapshot_file and not project.snapshots.filter(file=request.snapshot_file).exists():
        storage.delete(request.snapshot_file)
    attempt.log(f"Model {request.model} is deleted.")
    return {"deleted": request.model}


def _what_was_kept(job: Job) -> Iterator[str]:
    if job.project.model_versions.filter(pk=job.parameters.get("model")).exists():
        yield "The model is as it was."
    else:
        yield "The model is deleted, but some of its files may be left. Run this again to delete them."


# In the lane of training, so that no new snapshot takes up a file that is about to go.
DELETE_MODEL = JobType(
    "delete-model",
    "Delete a model",
    Request,
    _delete,
    Job.Lane.MODEL,
    Role.ADMIN,
    kept=_what_was_kept,
    links=(Link("See the models", "models"),),
    in_archive=True,
)
