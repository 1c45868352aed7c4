"""How many labels each batch cost, and how many errors it found."""

from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef, Q, Sum

from annotation.domain.corpus import annotations
from annotation.domain.learning import registry
from annotation.models import Annotation, Batch, ModelVersion, Project, Score
from rewardmodel.core.records import Kind, Mode
from rewardmodel.evaluation import learning_curve
from rewardmodel.evaluation.learning_curve import Forecast
from rewardmodel.scoring.scores import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class Generation:
    batch: Batch
    labels: int
    spent: int
    """Labels in this batch and all before it."""
    errors: int
    errors_an_hour: float | None
    fooled: float | None
    """Of the model's own picks that have a verdict, the share with an error though it rejected no step."""


def generations(project: Project) -> list[Generation]:
    flawed = Q(first_error__isnull=False)
    stands = ~annotations.BY_EXCLUDED & ~Q(standing=Annotation.Standing.SET_ASIDE)
    # A phase-1 label is on the labeler's own path, and not on the solution that the model scored.
    picked = annotations.MODEL_SELECTED & annotations.HAS_VERDICT & stands & ~Q(mode=Mode.PHASE_1)
    scores = Score.objects.filter(model=OuterRef("slot__batch__selector"), solution=OuterRef("solution"))
    passed = scores.filter(Q(min__gte=DEFAULT_THRESHOLD) | Q(min=None, score__gte=DEFAULT_THRESHOLD))
    labels = Annotation.objects.filter(slot__project=project, superseded=False)
    rows = labels.values("slot__batch").annotate(
        labels=Count("pk"),
        errors=Count("pk", filter=flawed),
        timed_errors=Count("pk", filter=flawed & Q(seconds__gt=0)),
        time=Sum("seconds"),
        picks=Count("pk", filter=picked),
        fooled=Count("pk", filter=picked & flawed & Q(Exists(passed))),
    )
    by_batch = {row["slot__batch"]: row for row in rows}
    result, spent = [], 0
    for batch in project.batches.select_related("selector").order_by("generation"):
        row = by_batch.get(batch.pk) or dict.fromkeys(("labels", "errors", "time", "picks"), 0)
        spent += row["labels"]
        pace = 3600 * row["timed_errors"] / row["time"] if row["time"] else None
        fooled = row["fooled"] / row["picks"] if row["picks"] else None
        result.append(Generation(batch, row["labels"], spent, row["errors"], pace, fooled))
    return result


def measured_models(project: Project) -> list[ModelVersion]:
    """The points of the learning curve: PRMs with a validation AUC, by how much they were trained on.

    Only those on the newest one's base count, since another base has a curve of its own.
    """
    trained = registry.trained(project).filter(kind=Kind.PRM)
    measured = [model for model in trained if model.metrics.get("auc") is not None]
    alike = [model for model in measured if model.base == measured[-1].base]
    return sorted(alike, key=lambda model: model.metrics["train_solutions"])


def forecast(models: list[ModelVersion], more: int) -> Forecast | None:
    """What `more` labelled solutions are likely to add to the AUC of the last of `measured_models`."""
    return learning_curve.forecast({m.metrics["train_solutions"]: m.metrics["auc"] for m in models}, more)
