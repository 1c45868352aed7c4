"""A project's models: finding them, bringing in other people's, and which one is promoted."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from zipstream import ZipStream

from annotation.domain.core import audit, projects, storage
from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.corpus import stored_scores
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Job, Membership, ModelVersion, Project, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import storable

if TYPE_CHECKING:
    from rewardmodel.network.scoring import Scorer

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
Origin = ModelVersion.Origin


def workspace(project: Project) -> Path:
    """Cached features and checkpoints. It is safe to delete."""
    return settings.HOME / "workspace" / str(project.pk)


def runnable(project: Project) -> QuerySet[ModelVersion]:
    return project.model_versions.exclude(origin=Origin.IMPORTED)


def trained(project: Project) -> QuerySet[ModelVersion]:
    """Those that were trained here, oldest first."""
    return project.model_versions.filter(origin=Origin.TRAINED).order_by("pk")


def find(project: Project, name: str | int | None) -> ModelVersion:
    """A model by its id or as `imported`. With no name, the default one."""
    name = "" if name is None else str(name)
    if not name:
        if model := stored_scores.default_model(project):
            return model
        raise Refusal(f"{project} has no model yet. Train one, or add someone else's.")
    models = project.model_versions
    imported = models.filter(origin=Origin.IMPORTED) if name == Origin.IMPORTED else models.none()
    if model := (models.filter(pk=int(name[:30])) if name.isdecimal() else imported).first():
        return model
    raise NotFound(f"{project} has no model {name!r:.80}. Give a model's id, or `imported`.")


def require_runnable(model: ModelVersion) -> ModelVersion:
    if not model.runs:
        raise Refusal("Imported scores are no model, so they cannot score new solutions.")
    return model


def require_hub_name(name: str) -> None:
    """For names from a page or the API. Only the operator's commands may point at the server's folders."""
    if not HUB_NAME.fullmatch(name) or Path(name).exists():
        raise Refusal("Give a name such as EleutherAI/pythia-70m. Folders need the command.")


def fetched(model: ModelVersion) -> str:
    """Its location, once its files are on this machine."""
    if model.origin == Origin.TRAINED:
        storage.fetched_folder(model.folder, model.files, model)
    return model.location


def scorer(model: ModelVersion) -> "Scorer":
    from rewardmodel.network.scoring import Scorer  # torch stays out of the web process

    return Scorer(
        fetched(model),
        step_marker=model.step_marker or None,
        trust_remote_code=model.location in settings.TRUST_REMOTE_CODE,
        splitter=model.project.splitter,
        precision=settings.SCORING_PRECISION or None,
        workspace=workspace(model.project),
    )


def start_adding(member: Membership, name: str, step_marker: str) -> Job:
    require_hub_name(name)
    parameters = naming(name, step_marker)
    return job_queue.enqueue(member.project, Job.Kind.ADD_MODEL, Job.Lane.MODEL, parameters, member.user)


def naming(name: str, step_marker: str) -> dict[str, str]:
    """A marker is often a newline, which is hard to type in a field or a shell."""
    return {"name": name, "step_marker": storable(step_marker).replace("\\n", "\n")}


def add_named(attempt: Attempt) -> dict[str, Any]:
    """Make a folder or a model on the Hub one of the project's, if it is not already, once it has loaded."""
    project, name = attempt.job.project, attempt.job.parameters["name"]
    model = ModelVersion(project=project, origin=Origin.EXTERNAL, base=name)
    model.step_marker = attempt.job.parameters["step_marker"]
    # Asked again, since this machine may have a folder of that name which the web server's lacks.
    if not attempt.job.inline:
        require_hub_name(name)
    if Path(name).is_dir():
        folder = Path(name).resolve()
        model.folder, model.base = str(folder), folder.name
        # A folder whose weights were replaced is another model, and must not inherit the scores.
        stamps = (file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file())
        model.training_settings = {"modified": max(stamps, default=0)}
    for known in runnable(project).order_by("-pk"):
        same = known.training_settings == model.training_settings and model.step_marker in (
            "",
            known.step_marker,
        )
        if known.location == model.location and (known.origin == Origin.TRAINED or same):
            return {"model": known.pk}

    attempt.advance("Loading the model")
    model.kind = scorer(model).kind
    with attempt.writing():
        model.save()
        if Project.objects.filter(pk=project.pk, promoted_model=None).exists():
            promote(model, attempt.job.created_by, "It is the first model.")
    attempt.log(f"{model.base} is now {model}.")
    return {"model": model.pk}


@transaction.atomic
def promote(model: ModelVersion, by: User | None = None, reason: str = "") -> None:
    require_runnable(model).promoted_at = timezone.now()
    model.save(update_fields=["promoted_at"])
    model.project.promoted_model = model
    model.project.save(update_fields=["promoted_model"])
    said = f"Model {model.pk} took over after its training. {reason}" if reason else f"Promoted {model}."
    audit.record(model.project, by, audit.Kind.PROMOTION, said)


@transaction.atomic
def pin(project: Project, pinned: bool, by: User | None = None) -> None:
    """While it is pinned, no new model takes over by itself."""
    project.promotion_pinned = pinned
    project.save(update_fields=["promotion_pinned"])
    audit.record(
        project, by, audit.Kind.PROMOTION, f"{'Pinned' if pinned else 'Unpinned'} the promoted model."
    )


def previous(project: Project) -> ModelVersion | None:
    """The model that was promoted before the present one."""
    earlier = project.model_versions.exclude(promoted_at=None).exclude(pk=project.promoted_model_id or 0)
    return earlier.order_by("promoted_at").last()


@transaction.atomic
def roll_back(model: ModelVersion, by: User | None = None) -> ModelVersion:
    """Undo a model's promotion. It is named, so that a second click does not undo another."""
    project = model.project
    projects.lock(project)
    project.refresh_from_db(fields=["promoted_model"])
    if project.promoted_model_id != model.pk:
        raise Conflict(f"{str(model).capitalize()} is not the promoted model.")
    earlier = previous(project)
    if earlier is None:
        raise Conflict("No other model was promoted before this one.")
    project.model_versions.filter(pk=model.pk).update(promoted_at=None)
    promote(earlier, by, f"That rolls {model} back.")
    return earlier


def zip_with_audit(model: ModelVersion, by: User) -> tuple[str, ZipStream]:
    """A file name, and the model's folder as a zip file that is made while it is sent."""
    if model.origin != Origin.TRAINED:
        raise Refusal("Only a model that was trained here can be downloaded.")
    folder, name = fetched(model), f"{model.project.slug}-model-{model.pk}"
    audit.record(model.project, by, audit.Kind.EXPORT, f"Downloaded {model}.")
    return f"{name}.zip", ZipStream.from_path(folder, arcname=name)
