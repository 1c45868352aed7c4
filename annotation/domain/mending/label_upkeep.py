"""What has to follow when imported labels go, come back, or turn out to be someone else's."""

from collections.abc import Collection

from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.corpus import annotations
from annotation.models import Annotation, ModelVersion, Project, Snapshot
from rewardmodel.core.records import AutolabelMethod, Kind

WITHDRAWS_ACCEPTANCE = (
    "The judges' accepted verdicts are withdrawn, as their error bound rests on these labels or solutions. "
    "You can accept them again afterwards."
)


def judges_among(labels: QuerySet[Annotation]) -> set[str]:
    judged = labels.filter(method=AutolabelMethod.JUDGE)
    return set(judged.values_list("model_name", flat=True).distinct())


def drop_idle_judges(project: Project, names: Collection[str]) -> None:
    """Delete those of these judges that only a file had named, and that have no verdict left."""
    theirs = Annotation.objects.of(project).filter(method=AutolabelMethod.JUDGE, model_name=OuterRef("name"))
    idle = project.judges.filter(~Exists(theirs), name__in=names, rubrics=None)
    gone = list(idle.values_list("name", flat=True))
    idle.delete()
    if gone and not project.judges.exists():
        gone.append("")  # the panel
    sources = project.model_versions.filter(origin=ModelVersion.Origin.JUDGE, base__in=gone)
    shown = project.batches.exclude(suggester=None).values("suggester")
    sources.filter(batches=None, evaluations=None).exclude(pk__in=shown).delete()


def mark_unseen_by_models(project: Project, labels: QuerySet[Annotation]) -> None:
    """These labels did not count so far, so they are new to the models that were trained meanwhile."""
    table = Snapshot.omitted.through
    prms = project.model_versions.filter(kind=Kind.PRM).values("snapshot")
    for snapshot in project.snapshots.filter(pk__in=prms):
        earlier = labels.filter(annotations.FINISHED, created_at__lte=snapshot.created_at)
        rows = [
            table(snapshot_id=snapshot.pk, annotation_id=pk) for pk in earlier.values_list("pk", flat=True)
        ]
        table.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)
