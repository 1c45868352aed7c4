"""Which model scores a project, and storing what it says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain import annotations
from annotation.domain.errors import NotFound
from annotation.domain.jobs import Attempt
from annotation.models import Annotation, ModelVersion, Project, Score, Solution
from annotation.models.fields import in_chunks
from rewardmodel.agreement import dispute
from rewardmodel.errors import Refusal
from rewardmodel.scores import Reduce, uncertainty

CHUNK = 64


def default_model(project: Project) -> ModelVersion | None:
    """The promoted model, or else the scores that were imported."""
    if project.promoted_model_id:
        return project.promoted_model
    return project.model_versions.filter(origin=ModelVersion.Origin.IMPORTED).first()


def find_model(project: Project, name: str) -> ModelVersion:
    """A model by its id, as `imported`, or by a folder. Only the operator's commands may name a folder."""
    models = project.model_versions
    if name == ModelVersion.Origin.IMPORTED:
        found = models.filter(origin=name).first()
    elif name.isdecimal():
        found = models.filter(pk=int(name)).first()
    elif (Path(name) / "config.json").is_file():
        found = _model_in(project, Path(name).resolve())
    else:
        found = None
    if found is None:
        raise NotFound(f"{project} has no model {name!r}. Give a model's id, a model folder, or `imported`.")
    return found


def _model_in(project: Project, folder: Path) -> ModelVersion:
    # A folder whose weights were replaced is another model, and must not inherit the scores.
    stamp = {"modified": max(file.stat().st_mtime_ns for file in folder.iterdir())}
    for model in project.model_versions.exclude(folder=""):
        if model.path == folder and (model.snapshot_id or model.training_settings == stamp):
            return model
    return project.model_versions.create(
        origin=ModelVersion.Origin.FOLDER, folder=str(folder), base=folder.name, training_settings=stamp
    )


def build(
    model: ModelVersion, solution: Solution, step_scores: Sequence[float] | None, score: float | None = None
) -> Score:
    row = Score(model=model, solution=solution, step_scores=step_scores)
    if step_scores:
        for reduce in Reduce:
            setattr(row, reduce.value, reduce(step_scores))
        row.uncertainty = uncertainty(step_scores)
    row.score = Reduce.PRODUCT(step_scores or ()) if score is None else score
    return row


def score(attempt: Attempt, model: ModelVersion, solutions: QuerySet[Solution], stage: str) -> int:
    """Score those of `solutions` that the model has not scored yet, and say how many that was."""
    scored = Score.objects.filter(model=model, solution=OuterRef("pk"))
    waiting = solutions.filter(~Exists(scored), step_count__gt=0).select_related("problem")
    total = 0 if model.origin == ModelVersion.Origin.IMPORTED else waiting.count()
    if not total:
        return 0
    attempt.advance(stage, 0, total)
    from rewardmodel.network.scoring import Scorer  # torch stays out of the web process

    scorer = Scorer(model.path)
    done = stored = 0
    for chunk in in_chunks(waiting.order_by("problem", "pk"), CHUNK):
        rows = []
        predictions = scorer.score([(solution.problem.text, solution.steps) for solution in chunk])
        for solution, steps in zip(chunk, predictions, strict=True):
            if steps is not None:
                rows.append(build(model, solution, [min(step.score, 1.0) for step in steps]))
                rows[-1].probabilities = [[round(p, 6) for p in step] for step in steps]
        with attempt.writing():
            # Some may have been split again while the model ran.
            now = Solution.objects.filter(pk__in=[solution.pk for solution in chunk]).select_for_update(
                no_key=True
            )
            digests = dict(now.values_list("pk", "steps_digest"))
            Score.objects.bulk_create(r for r in rows if digests[r.solution_id] == r.solution.steps_digest)
        done, stored = done + len(chunk), stored + len(rows)
        attempt.advance(stage, done, total)
    attempt.log(f"Scored {stored:,} solutions with {model}.")
    if stored < total:
        attempt.log(f"{total - stored:,} solutions are longer than the model reads, and have no score.")
    return stored


def score_project(attempt: Attempt) -> dict[str, Any]:
    project = attempt.job.project
    model_id = attempt.job.parameters.get("model") or project.promoted_model_id
    if model_id is None:
        raise Refusal(f"{project} has no model yet. Train one, or name a model folder.")
    model = project.model_versions.get(pk=model_id)
    scored = score(attempt, model, Solution.objects.of(project), "Scoring")
    measure_disputes(project, annotations.current(project))
    return {"model": model.pk, "scored": scored}


def step_scores(project: Project, solution_ids: Sequence[int]) -> dict[int, list[float]]:
    model = default_model(project)
    if model is None:
        return {}
    scores = model.scores.filter(solution__in=solution_ids).values_list("solution", "step_scores")
    return {solution: steps for solution, steps in scores if steps}


def set_disputes(project: Project, labels: Sequence[Annotation]) -> None:
    """Set how strongly the project's model disagrees with each label, without saving."""
    scores = step_scores(project, [label.solution_id for label in labels])
    for row in labels:
        row.dispute = (
            dispute(row.label.ratings(), scores[row.solution_id]) if row.solution_id in scores else 0
        )


def measure_disputes(project: Project, labels: QuerySet[Annotation]) -> None:
    if default_model(project):
        for chunk in in_chunks(labels):
            set_disputes(project, chunk)
            Annotation.objects.bulk_update(chunk, ["dispute"])
