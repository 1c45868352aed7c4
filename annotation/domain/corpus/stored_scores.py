"""The scores that are stored for solutions, and how far they dispute each label."""

from collections.abc import Sequence
from typing import Any

from django.db.models import QuerySet

from annotation.domain.core import projects
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Annotation, ModelVersion, Project, Score, Solution, bulk, prepared
from annotation.models.chunks import in_chunks
from rewardmodel.core.records import StepProbabilities
from rewardmodel.labels.agreement import STRONG_DISPUTE, dispute
from rewardmodel.scoring.scores import Reduce, uncertainty


def default_model(project: Project) -> ModelVersion | None:
    """The promoted model, or else the scores that were imported."""
    if project.promoted_model_id:
        return project.promoted_model
    return prepared.first(
        lambda pk: ModelVersion.objects.filter(project=pk, origin=ModelVersion.Origin.IMPORTED), project.pk
    )


def build(
    model: ModelVersion,
    solution: Solution,
    step_scores: Sequence[float] | None,
    score: float | None = None,
    probabilities: Sequence[StepProbabilities] | None = None,
    spread: Sequence[float] = (),
) -> Score:
    row = Score(model=model, solution=solution, step_scores=step_scores)
    if step_scores:
        for reduce in Reduce:
            setattr(row, reduce.value, reduce(step_scores))
        row.uncertainty = uncertainty(step_scores, spread)
    if probabilities:
        row.probabilities = [[float(f"{p:.6g}") for p in step] for step in probabilities]
    row.score = Reduce.PRODUCT(step_scores or ()) if score is None else score
    return row


def step_scores(project: Project, solution_ids: Sequence[int]) -> dict[int, list[float]]:
    # The promoted model's id is at hand, and its row is large.
    model = project.promoted_model_id or getattr(default_model(project), "pk", None)
    if model is None:
        return {}
    if len(solution_ids) == 1:
        scores = prepared.every(lambda pk, one: _step_scores(pk).filter(solution=one), model, *solution_ids)
    else:
        scores = list(_step_scores(model).filter(solution__in=solution_ids))
    return {solution: steps for solution, steps in scores if steps}


def _step_scores(model: int) -> QuerySet[Score, tuple[int, Any]]:
    return Score.objects.filter(model=model).values_list("solution", "step_scores")


def set_disputes(project: Project, labels: Sequence[Annotation]) -> None:
    """Set how strongly the project's model disagrees with each label, without saving."""
    scores = step_scores(project, [label.solution_id for label in labels])
    for row in labels:
        row.dispute = (
            dispute(row.label.ratings(), scores[row.solution_id]) if row.solution_id in scores else 0
        )


def clear_disputes(project: Project) -> None:
    """Forget which labels the project's model disputes. Weaker disagreements are never shown, and stay."""
    Annotation.objects.filter(project=project, dispute__gte=STRONG_DISPUTE).update(dispute=0)


def measure_disputes(attempt: Attempt, labels: QuerySet[Annotation]) -> None:
    """Store how strongly the project's model disagrees with each label, from the scores that it has given."""
    project = attempt.job.project
    for chunk in in_chunks(labels) if default_model(project) else ():
        with attempt.writing():
            # Another model may have been promoted since the last chunk.
            projects.lock(project)
            project.refresh_from_db(fields=["promoted_model"])
            set_disputes(project, chunk)
            bulk.update(chunk, "dispute")
