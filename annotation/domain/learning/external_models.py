"""Adding a reward model that was trained elsewhere to a project."""

import warnings
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from annotation.domain.core import generators
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import registry, score_sources
from annotation.models import Job, Membership, ModelVersion, Project, User
from rewardmodel.core.errors import IgnoredSetting
from rewardmodel.core.validation import storable


class ExternalModel(BaseModel):
    name: str
    step_marker: str = ""

    @classmethod
    def as_typed(cls, name: str, step_marker: str) -> Self:
        """A marker is often a newline, which is hard to type in a field or a shell."""
        return cls(name=name, step_marker=storable(step_marker).replace("\\n", "\n"))


def start(member: Membership, name: str, step_marker: str) -> Job:
    generators.require_hub_name(name)
    return ADD_MODEL.enqueue(member.project, ExternalModel.as_typed(name, step_marker), member.user)


def _add(attempt: Attempt, external: ExternalModel) -> Result:
    """Make a folder or a model on the Hub one of the project's, if it is not already, once it has loaded."""
    project, name = attempt.job.project, external.name
    model = ModelVersion(project=project, origin=ModelVersion.Origin.EXTERNAL, base=name)
    model.step_marker = external.step_marker
    # The name is checked again, since a worker may have a folder of that name which the web server lacks.
    if not attempt.job.inline:
        generators.require_hub_name(name)
    if Path(name).is_dir():
        folder = Path(name).resolve()
        model.folder, model.base = str(folder), folder.name
        # A folder whose weights were replaced is another model, and must not inherit the scores.
        stamps = (file.stat().st_mtime_ns for file in folder.iterdir() if file.is_file())
        model.training_settings = {"modified": max(stamps, default=0)}
    for known in registry.runnable(project).order_by("-pk"):
        same = known.training_settings == model.training_settings and model.step_marker in (
            "",
            known.step_marker,
        )
        if known.location == model.location and (known.origin == ModelVersion.Origin.TRAINED or same):
            attempt.nothing_to_do(f"{model.base} is {known} already.")
            return {"model": known.pk}

    attempt.advance("Loading the model")
    with warnings.catch_warnings(record=True, action="always", category=IgnoredSetting) as caught:
        model.kind = score_sources.of(model).load().kind
    if ignored := [warning for warning in caught if warning.category is IgnoredSetting]:
        attempt.log(f"Warning: {ignored[0].message}")
        return _add(attempt, ExternalModel(name=name))
    with attempt.writing():
        model.save()
        promote_if_first(model, attempt.job.created_by)
    attempt.log(f"{model.base} is now {model}.")
    return {"model": model.pk}


def promote_if_first(model: ModelVersion, by: User | None) -> None:
    if Project.objects.filter(pk=model.project_id, promoted_model=None).exists():
        registry.promote(model, by, "It is the first model.")


ADD_MODEL = JobType(
    "add-model",
    "Add a model",
    ExternalModel,
    _add,
    Job.Lane.MODEL,
    form="add-model",
    kept="No model was added.",
    links=(Link("See model {model}", "model", "model"),),
)
