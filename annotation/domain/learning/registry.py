"""A project's models: finding them, bringing in other people's, and which one is promoted."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from zipstream import ZipStream

from annotation.domain.core import announcements, audit, projects
from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.corpus import stored_scores
from annotation.domain.judging import judge_scores
from annotation.domain.learning import score_sources
from annotation.models import ModelVersion, Project, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind

Origin = ModelVersion.Origin


def runnable(project: Project) -> QuerySet[ModelVersion]:
    return project.model_versions.exclude(origin__in=[Origin.IMPORTED, Origin.JUDGE])


def teachers(project: Project) -> QuerySet[ModelVersion]:
    return project.model_versions.filter(kind=Kind.PRM).exclude(origin=Origin.JUDGE).order_by("-pk")


def trained(project: Project) -> QuerySet[ModelVersion]:
    """Return the models that were trained in this project, oldest first."""
    return project.model_versions.filter(origin=Origin.TRAINED).order_by("pk")


def find(project: Project, name: str | int | None) -> ModelVersion:
    """Find a model by its id, `imported`, `judges` or `judge:NAME`. No name gives the default model."""
    name = "" if name is None else str(name)
    if not name:
        if model := stored_scores.default_model(project):
            return model
        raise Refusal(f"{project} has no model yet. Train one, or add someone else's.")
    if judge_scores.is_name(name):
        return judge_scores.find(project, name)
    models = project.model_versions
    imported = models.filter(origin=Origin.IMPORTED) if name == Origin.IMPORTED else models.none()
    if model := (models.filter(pk=int(name[:30])) if name.isdecimal() else imported).first():
        return model
    raise NotFound(
        f"{project} has no model {name!r:.80}. Give a model's id, `imported`, `judges` or `judge:NAME`."
    )


def require_runnable(model: ModelVersion) -> ModelVersion:
    if model.is_judge:
        raise Refusal(score_sources.ONLY_JUDGES)
    if not model.runs:
        raise Refusal(score_sources.CANNOT_SCORE)
    return model


def require_scorer(model: ModelVersion) -> ModelVersion:
    """Refuse a source that cannot add to its scores."""
    return model if model.is_judge else require_runnable(model)


def require_teacher(model: ModelVersion) -> ModelVersion:
    if model.is_judge:
        raise Refusal("A judge's verdicts are labels already, so it is no teacher.")
    if not model.rates_steps:
        raise Refusal(f"A teacher has to rate steps, and {model} is an ORM.")
    return model


@transaction.atomic
def promote(model: ModelVersion, by: User | None = None, reason: str = "") -> None:
    projects.lock(model.project)
    require_runnable(model).promoted_at = timezone.now()
    model.save(update_fields=["promoted_at"])
    if not Project.objects.filter(pk=model.project_id, promoted_model=model).exists():
        stored_scores.clear_disputes(model.project)
        announcements.model_promoted(model, reason)
    model.project.promoted_model = model
    model.project.save(update_fields=["promoted_model"])
    said = f"Model {model.pk} took over after its training. {reason}" if reason else f"Promoted {model}."
    audit.record(model.project, by, audit.Kind.PROMOTION, said)


@transaction.atomic
def pin(project: Project, pinned: bool, by: User | None = None) -> None:
    """Pin or unpin the promoted model. While it is pinned, no new model takes over by itself."""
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
    """Undo a model's promotion. The caller names the model, so that a second click does not undo another."""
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
    """Record the download, and return a file name and the model's folder as a streamed zip file."""
    if model.origin != Origin.TRAINED:
        raise Refusal("Only a model that was trained here can be downloaded.")
    folder, name = score_sources.fetched(model), f"{model.project.slug}-model-{model.pk}"
    audit.record(model.project, by, audit.Kind.EXPORT, f"Downloaded {model}.")
    return f"{name}.zip", ZipStream.from_path(folder, arcname=name)
