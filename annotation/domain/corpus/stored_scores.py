"""The scores that are stored for solutions, and how far they dispute each label."""

from collections.abc import Sequence

from django.db.models import QuerySet

from annotation.domain.corpus import stored_scores
from annotation.models import Annotation, ModelVersion, Project, Score, Solution, prepared
from annotation.models.fields import in_chunks
from rewardmodel.core.records import StepProbabilities
from rewardmodel.labels.agreement import dispute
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
    model = stored_scores.default_model(project)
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
    if stored_scores.default_model(project):
        for chunk in in_chunks(labels):
            set_disputes(project, chunk)
            Annotation.objects.bulk_update(chunk, ["dispute"])
