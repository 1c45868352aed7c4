"""Training a project's next model, and the retrain that goes on to pick the next batch."""

from collections.abc import Iterator
from typing import Any
from uuid import uuid4

from django.core.files import File
from django.db.models import QuerySet
from pydantic import BaseModel, Field

from annotation.domain.core import generators, storage, uploads
from annotation.domain.corpus import annotations, splits
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import promotion, registry, score_sources, snapshots
from annotation.models import Annotation, Job, ModelVersion, Problem, Project, Solution, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Kind, Split
from rewardmodel.training import mathtext
from rewardmodel.training.settings import TINY, Pooling, Precision, Preset, TrainingSettings


class Recipe(TrainingSettings, frozen=True):
    """The library's settings, and those that only make sense in a project."""

    warm_start: int | None = Field(
        None,
        title="Warm start",
        description="The id of an earlier model, to start from in place of the base.",
        ge=1,
    )
    machine_labels: tuple[AutolabelMethod, ...] = Field(
        (),
        title="Machines' labels",
        description="Also learn from these where no person has labelled. They give an ORM its outcomes.",
    )
    agreed: bool = Field(
        False, title="Only where two methods agree", description="On the first error, or that there is none."
    )
    accepted: bool = Field(
        False,
        title="Judges' accepted verdicts",
        description="Also learn from these. They outrank other machines' labels.",
    )
    reference_solutions: bool = Field(
        False,
        title="Read the reference solutions first",
        description="Use those of the train problems as mathematical text.",
    )

    def settings(self) -> TrainingSettings:
        return TrainingSettings(**self.model_dump(include=set(TrainingSettings.model_fields)))

    def supervision(self, project: Project) -> snapshots.Supervision:
        return snapshots.Supervision(project, self.kind, self.machine_labels, self.agreed, self.accepted)


def default_base(project: Project) -> str | None:
    """Return the project's last base model. None leaves the choice to the worker, which may have a GPU."""
    latest = registry.trained(project).last()
    return latest.base if latest else TINY if project.is_practice else None


def proposed(project: Project) -> dict[str, Any]:
    """The settings that the Retrain page starts from. Later models inherit them from the first."""
    base = default_base(project)
    return {"base_model": base} if base else {"pooling": Pooling.MEAN, "tune": True}


def newest_prm(project: Project) -> ModelVersion | None:
    return registry.trained(project).filter(kind=Kind.PRM).last()


def new_labels(project: Project) -> QuerySet[Annotation]:
    """Return the labels that a retrain would learn from, and that the newest PRM has not seen."""
    held_out = Problem.objects.filter(project=project, split__in=[Split.VALIDATION, Split.TEST])
    labels = annotations.settled(project).exclude(solution__in=Solution.objects.filter(problem__in=held_out))
    model = newest_prm(project)
    return labels.filter(snapshots.not_in(model.snapshot)) if model and model.snapshot else labels


class TrainingRequest(BaseModel):
    training: Recipe
    path: str = ""
    """A file of mathematical text that a command named."""


def checked(project: Project, recipe: Recipe) -> Recipe:
    """Refuse a recipe that has nothing to learn from, and otherwise return it with its base model named."""
    recipe.supervision(project).require_some()
    earlier = _warm_start(project, recipe)
    base = earlier.base if earlier else recipe.base_model or default_base(project)
    recipe = recipe.but(base_model=base)
    return recipe if earlier else _like_the_last(project, recipe)


def _like_the_last(project: Project, recipe: Recipe) -> Recipe:
    """Fill in the pooling, surprisal and tuning, where they are unset, from the last model on the same base.

    A layer that was tuned is kept too, and so is bf16, so that the cached features still serve.
    """
    last = registry.trained(project).filter(base=recipe.base_model or "").last()
    used = last.training_settings if last else {}
    if recipe.pooling is None and used.get("pooling") == Pooling.MEAN:
        recipe = recipe.but(pooling=Pooling.MEAN)
    both_quick = used.get("preset") == Preset.QUICK and recipe.preset in (None, Preset.QUICK)
    if recipe.surprise is None and used.get("surprise") and both_quick:
        recipe = recipe.but(surprise=True)
    if recipe.precision is None and used.get("precision") == Precision.BF16 and both_quick:
        recipe = recipe.but(precision=Precision.BF16)
    if recipe.tune is None and used.get("tune") and both_quick:
        recipe = recipe.but(preset=Preset.QUICK, tune=True, layers=recipe.layers or used["layers"])
    return recipe


def _warm_start(project: Project, recipe: Recipe) -> ModelVersion | None:
    if not recipe.warm_start:
        return None
    earlier = registry.require_runnable(registry.find(project, recipe.warm_start))
    if earlier.origin == ModelVersion.Origin.REMOTE:
        raise Refusal(f"The weights of {earlier} are on its server, so training cannot start from them.")
    return earlier


def require_allowed(project: Project, base: str | None) -> None:
    # A folder is fine if the operator chose it for an earlier model or for the loop, from the command line.
    earlier = registry.trained(project).values_list("base", flat=True)
    if base and base not in (TINY, project.policy.get("base_model"), *earlier):
        generators.require_hub_name(base)


def start(
    project: Project, recipe: Recipe, by: User | None, math_text: File | None = None, **fields: Any
) -> Job:
    """Queue a training job for a page, the API or the loop, none of which may name a local folder."""
    require_allowed(project, recipe.base_model)
    request = TrainingRequest(training=checked(project, recipe))
    with uploads.kept(project, math_text) as upload:
        return TRAIN.enqueue(project, request, by, upload=upload, **fields)


def train(attempt: Attempt, request: TrainingRequest) -> Result:
    # An earlier attempt may have got as far as the model.
    model = ModelVersion.objects.filter(job=attempt.job).first() or _new_model(attempt, request)
    attempt.keep({"model": model.pk})
    promotion.consider(attempt, model)
    return {"model": model.pk, "path": str(model.path), "metrics": model.metrics, **model.verdict}


def _math_text(attempt: Attempt, request: TrainingRequest) -> list[str]:
    path = uploads.path(attempt.job, request.path)
    texts = mathtext.read_texts(path) if path else []
    if request.training.reference_solutions:
        solved = (
            Problem.objects.of(attempt.job.project).filter(split=Split.TRAIN).exclude(reference_solution="")
        )
        if not solved.exists():
            raise Refusal("No train problem has a reference solution to read.")
        splits.pin(attempt, solved)
        rows = solved.filter(trained_on=True).order_by("pk").values_list("text", "reference_solution")
        texts += ["\n".join(row) for row in rows]
    return texts


def _new_model(attempt: Attempt, request: TrainingRequest) -> ModelVersion:
    project, recipe = attempt.job.project, request.training
    # The name is checked again, since a worker may have a folder of that name which the web server lacks.
    if not attempt.job.inline and not recipe.warm_start:
        require_allowed(project, recipe.base_model)
    earlier, texts = _warm_start(project, recipe), _math_text(attempt, request)
    snapshot = snapshots.freeze(attempt, recipe.supervision(project))
    examples = snapshots.read(snapshot)
    held_out = Problem.objects.of(project).exclude(split=Split.TRAIN).values_list("text", flat=True)
    attempt.advance("Loading the base model")
    from rewardmodel.network import training  # torch stays out of the web process

    model = ModelVersion(
        project=project, job=attempt.job, kind=recipe.kind, snapshot=snapshot, warm_start=earlier
    )
    model.folder = f"models/{project.pk}/{uuid4().hex}"
    with storage.new_folder(model.folder, model.files) as folder:
        result = training.train(
            examples[Split.TRAIN],
            folder,
            recipe.settings(),
            validation=examples[Split.VALIDATION],
            math_text=texts,
            test_problems=list(held_out) if texts else (),
            warm_start=score_sources.fetched(earlier) if earlier else None,
            splitter=project.splitter,
            workspace=score_sources.workspace(project),
            progress=attempt,
            run_name=f"{project.slug}-job-{attempt.job.pk}",
        )
        attempt.advance("Storing the model")
    model.base = earlier.base if earlier else result.settings.base_model or ""
    used = recipe.but(**result.settings.model_dump(exclude={"base_model"}), base_model=model.base)
    model.training_settings = used.model_dump(mode="json")
    model.metrics, model.losses = result.metrics, result.losses
    # Only a row makes it a model, and the row comes after the last of its files.
    with attempt.writing():
        model.save()
    _forget_other_runs(attempt.job)
    attempt.log(f"Trained {model}.")
    return model


def _forget_other_runs(job: Job) -> None:
    """Delete the checkpoints of runs that were cancelled, and not started again before this one."""
    if not job.project.jobs.filter(state=Job.State.QUEUED, attempt__gt=0).exists():
        for checkpoint in score_sources.workspace(job.project).glob("checkpoint-*"):
            checkpoint.unlink()


def what_training_kept(job: Job) -> Iterator[str]:
    model = ModelVersion.objects.filter(job=job).first()
    if model is None:
        yield "No model was stored, and the promoted model is unchanged."
    elif model.pk == job.project.promoted_model_id:
        yield f"{str(model).capitalize()} was trained and promoted, and is kept."
    else:
        yield f"{str(model).capitalize()} was trained and is kept. It is not the promoted model."


TRAIN = JobType(
    "train",
    "Train",
    TrainingRequest,
    train,
    Job.Lane.MODEL,
    form="train",
    kept=what_training_kept,
    links=(Link("See model {model}", "model", "model"),),
)
