"""Making annotations, and which of them count for what."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from django.db.models import Count, Exists, IntegerField, OuterRef, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.models import Annotation, Membership, Project, Task
from annotation.models.fields import in_chunks
from rewardmodel import labels
from rewardmodel.formats import prm800k
from rewardmodel.labels import Label
from rewardmodel.records import FinishReason, Mode, Rating, Trajectory, first_error
from rewardmodel.selection import Reason
from rewardmodel.submissions import MAX_TIME, Submission
from rewardmodel.validation import digest

FINISHED = Q(finish_reason__in=[FinishReason.SOLUTION, FinishReason.FOUND_ERROR])

# Why a label teaches a model nothing, in the order in which the reasons are counted.
LEFT_OUT = {
    "gold and screening answers": Q(kind__in=[Annotation.Kind.GOLD, Annotation.Kind.SCREENING]),
    "made by a model": Q(source=Annotation.Source.MODEL),
    "by excluded labelers": Q(member__labels_excluded=True),
    "late": Q(counted=False),
    "set aside by a ruling": Q(standing=Annotation.Standing.SET_ASIDE),
    "on bad problems": Q(solution__problem__retired=True),
    "unfinished": ~FINISHED,
}


def build(label: Label, **fields: Any) -> Annotation:
    """An unsaved annotation whose columns say what its label says."""
    ratings = label.ratings()
    completions = label.completions()
    mix = Counter(completion.rating for completion in completions)
    if "document" not in fields:
        fields["document"] = prm800k.document(label)
        fields["fingerprint"] = prm800k.fingerprint(prm800k.UNKNOWN_LABELER, None, fields["document"])
    annotation = Annotation(
        finish_reason=label.finish_reason,
        first_error=first_error(ratings),
        errors_digest=digest([i for i, rating in enumerate(ratings) if rating is Rating.NEGATIVE]),
        flagged=any(completion.flagged for completion in completions),
        positives=mix[Rating.POSITIVE],
        neutrals=mix[Rating.NEUTRAL],
        negatives=mix[Rating.NEGATIVE],
        seconds=max(0, min(label.total_time or 0, MAX_TIME)) / 1000,
        **fields,
    )
    annotation.label = label
    return annotation


def build_for(member: Membership, label: Label, submission: Submission, **fields: Any) -> Annotation:
    """An unsaved annotation that a member made here, just now."""
    annotation = build(
        label,
        project_id=member.project_id,
        member=member,
        comment=submission.comment.strip(),
        notes=submission.notes(),
        created_at=timezone.now(),
        **fields,
    )
    # The same as its exported record's, so that importing our own export adds nothing.
    made_at = prm800k.timestamp(annotation.created_at)
    annotation.fingerprint = prm800k.fingerprint(str(member.user.pseudonym), made_at, annotation.document)
    return annotation


def current(project: Project) -> QuerySet[Annotation]:
    """Every label but those that a correction replaced."""
    return Annotation.objects.of(project).filter(superseded=False)


def usable(project: Project) -> QuerySet[Annotation]:
    """Labels that may teach a model, once any conflict between them is settled."""
    rows = current(project)
    for reason in LEFT_OUT.values():
        rows = rows.exclude(reason)
    return rows


def conflicts(project: Project) -> QuerySet[Annotation, Any]:
    """Ids of solutions whose labels differ on the first error or, having rated every step, on any."""
    return (
        usable(project)
        .values("solution")
        .annotate(
            first=Count(Coalesce("first_error", Value(-1)), distinct=True),
            later=Count("errors_digest", distinct=True, filter=Q(mode=Mode.EVERY_STEP)),
        )
        .filter(Q(first__gt=1) | Q(later__gt=1))
        .values("solution")
    )


def settled(project: Project) -> QuerySet[Annotation]:
    return usable(project).exclude(solution__in=conflicts(project))


def picked_blindly(labels: QuerySet[Annotation]) -> QuerySet[Annotation]:
    """Without those that a model chose to have labelled, which would bias any measure of models."""
    chosen = Task.objects.filter(batch__selector__isnull=False).exclude(reason=Reason.VALIDATION)
    return labels.exclude(solution__in=chosen.filter(gold=None).values("solution"))


def by_machines(
    project: Project, ways: Sequence[str], agreed: bool = False, beside_people: bool = False
) -> QuerySet[Annotation]:
    """Machines' labels that decide, of solutions that no person has judged unless `beside_people`.

    Ways that differ on a solution leave it out. With `agreed` a label needs a second way to give the same
    first error, whatever the others say.
    """
    labels = current(project).filter(FINISHED, source=Annotation.Source.MODEL, way__in=ways)
    labels = labels.exclude(standing=Annotation.Standing.SET_ASIDE).alias(
        error=Coalesce("first_error", Value(-1))
    )
    others = labels.filter(solution=OuterRef("solution")).exclude(way=OuterRef("way"))
    theirs = Coalesce(OuterRef("first_error"), Value(-1), output_field=IntegerField())
    kept = labels.filter(
        Exists(others.filter(error=theirs)) if agreed else ~Exists(others.exclude(error=theirs))
    )
    kept = kept.filter(solution__problem__retired=False)
    return kept if beside_people else kept.exclude(solution__in=usable(project).values("solution"))


def by_solution(rows: QuerySet[Annotation]) -> Iterator[list[Annotation]]:
    """Each solution's labels, the one that speaks for it first: a ruling's, else the fullest, else oldest."""
    ordered = rows.select_related("solution__problem", "member__user", "lease__task").order_by(
        "solution", "pk"
    )
    for _, group in groupby(chain.from_iterable(in_chunks(ordered)), key=lambda row: row.solution_id):
        yield sorted(group, key=lambda a: (a.standing != a.Standing.UPHELD, a.mode != Mode.EVERY_STEP))


def trajectory(agreeing: list[Annotation]) -> Trajectory:
    lead = agreeing[0]
    return labels.trajectory(lead.solution.problem.text, [row.label for row in agreeing], Mode(lead.mode))
