"""The figures behind the dashboard and a labeler's own page."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import chain
from typing import Any

from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.utils import timezone

from annotation.domain.corpus import annotations
from annotation.domain.labeling import standing
from annotation.models import Annotation, Batch, Membership, Project, Slot
from annotation.models.chunks import in_chunks
from rewardmodel.core.records import Mode
from rewardmodel.labels.agreement import Agreement, agreement
from rewardmodel.labels.labels import Label

DAYS = 14
PACE_WINDOW = timedelta(days=7)


def made_here(project: Project) -> QuerySet[Annotation]:
    return annotations.current(project).filter(lease__isnull=False)


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time.min))


def by_day(labels: QuerySet[Annotation]) -> dict[date, int]:
    first = timezone.localdate() - timedelta(days=DAYS - 1)
    recent = labels.filter(created_at__gte=_midnight(first)).annotate(day=TruncDate("created_at"))
    counts = dict(recent.values_list("day").annotate(Count("pk")))
    return {day: counts.get(day, 0) for day in (first + timedelta(days=i) for i in range(DAYS))}


def by_generation(project: Project) -> dict[int, int]:
    labels = made_here(project).filter(kind=Annotation.Kind.WORK).order_by("generation")
    return dict(labels.values_list("generation").annotate(Count("pk")))


def rating_mix(labels: QuerySet[Annotation]) -> dict[str, int]:
    return labels.aggregate(
        positive=Sum("positives", default=0),
        neutral=Sum("neutrals", default=0),
        negative=Sum("negatives", default=0),
    )


@dataclass(frozen=True)
class Completion:
    filled: int
    open: int
    time_left: timedelta | None
    """The calendar time that the open slots will take, at the rate of the past week."""
    work_left: timedelta | None
    """The time on task that the open slots will take, summed over labelers."""

    @property
    def total(self) -> int:
        return self.filled + self.open


def completion(project: Project) -> Completion:
    slots = dict(project.slots.values_list("state").annotate(Count("pk")))
    left = slots.get(Slot.State.OPEN, 0)
    now = timezone.now()
    recent = made_here(project).filter(slot__isnull=False, created_at__gte=now - PACE_WINDOW)
    time_left = work_left = None
    if left and (first := recent.order_by("pk").values_list("lease__created_at", flat=True).first()):
        time_left = (now - first) * left / recent.count()
        timed = recent.filter(seconds__gt=0).aggregate(seconds=Sum("seconds"), count=Count("pk"))
        if timed["count"]:
            work_left = timedelta(seconds=timed["seconds"] * left / timed["count"])
    return Completion(slots.get(Slot.State.FILLED, 0), left, time_left, work_left)


@dataclass(frozen=True)
class Figures:
    tasks: int = 0
    steps: int = 0
    seconds: float = 0
    timed_steps: int = 0
    gold_answered: int = 0
    gold_agreed: int = 0
    gold_passed_over: int = 0
    """Hidden gold tasks that were skipped, given up or reported."""
    screening_answered: int = 0
    screening_agreed: int = 0

    @property
    def seconds_a_step(self) -> float | None:
        return self.seconds / self.timed_steps if self.timed_steps else None

    @property
    def gold_accuracy(self) -> float | None:
        return self.gold_agreed / self.gold_answered if self.gold_answered else None


_AGREED = Count("pk", filter=Q(gold_agrees=True))


def gold_marks(labels: QuerySet[Annotation]) -> QuerySet[Annotation, Any]:
    """For each `member`, the hidden gold among `labels`, as `gold_answered` and `gold_agreed`."""
    hidden = labels.filter(standing.FAIR, kind=Annotation.Kind.GOLD)
    return hidden.values("member").annotate(gold_answered=Count("gold_agrees"), gold_agreed=_AGREED)


def _figures(labels: QuerySet[Annotation], gold: QuerySet[Annotation]) -> dict[int, Figures]:
    """Each member's work from `labels`, and their hidden gold from the answers among `gold`."""
    steps = F("positives") + F("neutrals") + F("negatives")
    parts: list[Any] = [
        labels.values("member").annotate(
            tasks=Count("pk"),
            steps=Sum(steps),
            timed_steps=Sum(steps, filter=Q(seconds__gt=0), default=0),
            time=Sum("seconds"),
        ),
        gold_marks(gold),
        labels.filter(standing.FAIR, kind=Annotation.Kind.SCREENING)
        .values("member")
        .annotate(screening_answered=Count("pk"), screening_agreed=_AGREED),
    ]
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for row in chain(*parts):
        found[row.pop("member")].update(row)
    return {member: Figures(seconds=row.pop("time", 0), **row) for member, row in found.items()}


def team_figures(project: Project) -> list[tuple[Membership, Figures]]:
    labels = made_here(project)
    figures = _figures(labels, labels)
    passed_over = dict(standing.passed_over(project).values_list("member").annotate(Count("pk")))
    return [
        (member, replace(figures.get(member.pk, Figures()), gold_passed_over=passed_over.get(member.pk, 0)))
        for member in project.members.select_related("user").order_by("-active", "user__username")
    ]


def own_figures(member: Membership) -> Figures:
    """Hidden gold is as it stood last midnight: a figure that moved with an answer would give it away."""
    earlier = member.annotations.filter(created_at__lt=_midnight(timezone.localdate()))
    corrected = earlier.filter(lease=OuterRef("lease"), pk__gt=OuterRef("pk"))
    own = made_here(member.project).filter(member=member)
    return _figures(own, earlier.filter(~Exists(corrected))).get(member.pk, Figures())


def with_progress(batches: QuerySet[Batch]) -> QuerySet[Batch]:
    return batches.annotate(
        wanted=Count("slots", filter=~Q(slots__state=Slot.State.WITHDRAWN)),
        filled=Count("slots", filter=Q(slots__state=Slot.State.FILLED)),
    )


def batch_agreement(batch: Batch) -> Agreement:
    """Measure agreement among the labels as they were given, whatever a reviewer later ruled."""
    given = Annotation.objects.filter(slot__batch=batch, superseded=False).exclude(
        member__labels_excluded=True
    )
    by_task: dict[int, list[tuple[Label, Mode]]] = defaultdict(list)
    if batch.overlap > 1:
        for row in chain.from_iterable(in_chunks(given.select_related("slot"))):
            by_task[row.slot.task_id if row.slot else 0].append((row.label, Mode(row.mode)))
    return agreement(by_task.values())
