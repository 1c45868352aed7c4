"""Judges' stored verdicts: whose they are, what the panel makes of them, and which stand for people's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from django.db.models import Count, Exists, IntegerField, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce

from annotation.domain.corpus import annotations
from annotation.models import Acceptance, Annotation, Gold, Judge, ModelVersion, Project
from rewardmodel.core.records import AutolabelMethod
from rewardmodel.formats import prm800k
from rewardmodel.labels.panel import Consensus, FirstError, consensus

NAMELESS = "judge"
MAX_NAME = 200


class Ballot(NamedTuple):
    """One judge's verdict on one solution."""

    label: int
    first_error: FirstError
    votes: list[FirstError]


def imported_name(labeler: str) -> str:
    """The judge that an imported row's `labeler` names."""
    return NAMELESS if not labeler.strip() or prm800k.is_nameless(labeler) else labeler.strip()[:MAX_NAME]


def register_judges(project: Project, labels: QuerySet[Annotation]) -> None:
    """Add to the project each judge that these imported labels name."""
    names = labels.filter(method=AutolabelMethod.JUDGE).values_list("model_name", flat=True).distinct()
    Judge.objects.bulk_create([Judge(project=project, name=n) for n in sorted(names)], ignore_conflicts=True)


def of(project: Project, names: Iterable[str]) -> QuerySet[Annotation]:
    return annotations.current(project).filter(
        annotations.HAS_VERDICT, method=AutolabelMethod.JUDGE, model_name__in=list(names)
    )


def panel(project: Project) -> list[str]:
    """The names of the judges that count in the panel, and have given a verdict."""
    names = project.judges.filter(in_panel=True).order_by("name").values_list("name", flat=True)
    return [name for name in names if of(project, [name]).exists()]


def judges_behind(source: ModelVersion) -> list[str]:
    """The names that a source of scores stands for: one judge's, or the panel's."""
    return [source.base] if source.base else panel(source.project)


def ballots(labels: QuerySet[Annotation]) -> dict[int, dict[str, Ballot]]:
    """For each solution, each judge's newest verdict among `labels`."""
    found: dict[int, dict[str, Ballot]] = defaultdict(dict)
    columns = ("solution", "model_name", "pk", "first_error", "judge_call__votes")
    for solution, name, pk, error, votes in labels.order_by("model_name", "pk").values_list(*columns):
        found[solution][name] = Ballot(pk, error, votes or [error])
    return dict(found)


def combined(cast: dict[str, Ballot], names: Collection[str]) -> Consensus:
    return consensus((ballot.votes for ballot in cast.values()), len(names))


def split_on(labels: QuerySet[Annotation], differ: bool) -> QuerySet[Annotation, Any]:
    """Ids of the solutions on which two or more judges differ or, without `differ`, all agree."""
    counted = labels.values("solution").annotate(
        judges=Count("model_name", distinct=True),
        errors=Count(Coalesce("first_error", Value(-1)), distinct=True),
    )
    return counted.filter(Q(errors__gt=1) if differ else Q(errors=1), judges__gt=1).values("solution")


def against_people(project: Project, labels: QuerySet[Annotation], differ: bool) -> QuerySet[Annotation]:
    """Keep the verdicts that differ from people's on the first error or, without `differ`, that match it."""
    people = annotations.verdicts(project).filter(
        solution=OuterRef("solution"), source=Annotation.Source.HUMAN
    )
    people = people.alias(error=Coalesce("first_error", Value(-1)))
    same = Q(error=Coalesce(OuterRef("first_error"), Value(-1), output_field=IntegerField()))
    return labels.filter(Exists(people.filter(~same if differ else same)))


def by_people(project: Project) -> QuerySet[Annotation]:
    """People's settled verdicts that were made without a judge's in sight."""
    return annotations.verdicts(project).filter(source=Annotation.Source.HUMAN, suggested=False)


def uniform_labels() -> QuerySet[Annotation]:
    """People's blind labels of solutions that were picked uniformly. Imported labels are taken to be."""
    blind = Annotation.objects.published().filter(
        kind=Annotation.Kind.WORK, source=Annotation.Source.HUMAN, suggested=False
    )
    return blind.exclude(annotations.MODEL_SELECTED).exclude(lease__task__batch__filtered=True)


def audit_labels(project: Project) -> QuerySet[Annotation]:
    """The truth that judges are measured against: people's verdicts on the uniformly picked solutions."""
    return by_people(project).filter(Exists(uniform_labels().filter(solution=OuterRef("solution"))))


def acceptance(project: Project) -> Acceptance | None:
    return project.acceptances.filter(withdrawn_at=None).first()


def accepted(project: Project) -> QuerySet[Annotation]:
    """The verdicts that stand for a person's label, one a solution. Each gives way to any person's word."""
    chosen = Acceptance.labels.through.objects.filter(
        acceptance__project=project, acceptance__withdrawn_at=None
    )
    return (
        annotations.current(project)
        .filter(pk__in=chosen.values("annotation"), solution__problem__retired=False)
        .exclude(standing=Annotation.Standing.SET_ASIDE)
        .exclude(settled_by_people(project))
    )


def settled_by_people(project: Project) -> Q:
    """A filter for labels of the solutions that a person has labelled, or has made a gold question."""
    gold = Gold.objects.filter(project=project, active=True)
    return Q(solution__in=annotations.usable(project).values("solution")) | Q(
        solution__in=gold.values("solution")
    )


def teaching(
    project: Project, methods: Sequence[str], agreed: bool, with_accepted: bool, beside_people: bool = False
) -> QuerySet[Annotation]:
    """`annotations.model_labels` and, if wanted, the accepted verdicts, which outrank them."""
    labels = annotations.model_labels(project, methods, agreed, beside_people)
    if not with_accepted or acceptance(project) is None:
        return labels
    chosen = accepted(project)
    others = labels.exclude(solution__in=chosen.values("solution"))
    return annotations.current(project).filter(Q(pk__in=chosen.values("pk")) | Q(pk__in=others.values("pk")))
