"""Each member's work between two dates, and its cost. Contractors are paid from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from enum import StrEnum
from typing import Annotated, Any, Self

from django.db.models import F, Q
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field, model_validator

from annotation.domain.core import audit
from annotation.domain.labeling import statistics
from annotation.models import Annotation, Membership, Project
from rewardmodel.formats import cells

MAX_RATE = 10**9
MAX_MINUTES = 24 * 60
Rate = Annotated[Decimal, Field(ge=0, le=MAX_RATE, decimal_places=4)]
Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2999, 12, 31))]


class Per(StrEnum):
    HOUR = "hour"
    TASK = "task"
    STEP = "step"


class Terms(BaseModel):
    model_config = ConfigDict(extra="forbid")

    since: Day = Field(description="The first day, in the server's time zone.")
    until: Day = Field(description="The last day, which is included.")
    rate: Rate | None = Field(None, description="In any currency. Without it there is no cost.")
    per: Per = Per.HOUR
    max_minutes: int | None = Field(None, ge=1, le=MAX_MINUTES, description="The most that one task counts.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.until < self.since:
            raise ValueError("The last day is before the first.")
        return self

    @property
    def span(self) -> tuple[datetime, datetime]:
        start, end = (datetime.combine(day, time.min) for day in (self.since, self.until + timedelta(days=1)))
        return timezone.make_aware(start), timezone.make_aware(end)


@dataclass
class Work:
    tasks: int = 0
    steps: int = 0
    milliseconds: int = 0
    longest_task_seconds: float = 0
    """Before any limit on a task's minutes."""
    untimed_tasks: int = 0
    overstated_tasks: int = 0
    """Those whose stated time is more than had passed since they were handed out."""
    gold_answered: int = 0
    gold_agreed: int = 0

    @property
    def hours(self) -> float:
        return self.milliseconds / 3_600_000

    @property
    def gold_accuracy(self) -> float | None:
        return self.gold_agreed / self.gold_answered if self.gold_answered else None

    def cost(self, rate: Decimal, per: Per) -> Decimal:
        units, size = {
            Per.HOUR: (self.milliseconds, 3_600_000),
            Per.TASK: (self.tasks, 1),
            Per.STEP: (self.steps, 1),
        }[per]
        return (rate * units / size).quantize(Decimal("0.01"), ROUND_HALF_UP)


@dataclass(frozen=True)
class Line:
    member: Membership | None
    """None on the line of totals."""
    work: Work
    rate: Decimal | None
    cost: Decimal | None


# Clocks differ a little, and a browser's starts before its first request is answered.
_SLACK_SECONDS = 5


def _work(project: Project, terms: Terms) -> dict[int, Work]:
    """A task counts on the day of its first submission, and a correction adds only its extra time.

    So the report of a period that is over, and paid, stays the same whatever is corrected later.
    """
    start, end = terms.span
    limit = 60 * (terms.max_minutes or MAX_MINUTES)
    labels = Annotation.objects.filter(project=project, lease__isnull=False)
    within = Q(created_at__gte=start, created_at__lt=end)
    earlier_versions = Q(superseded=True, created_at__lt=start)
    rows = (
        labels.filter(within | earlier_versions)
        .order_by("created_at")
        .values_list("member", "lease", "created_at", "lease__created_at", "seconds")
        .annotate(steps=F("positives") + F("neutrals") + F("negatives"))
    )
    found: dict[int, Work] = defaultdict(Work)
    # The workbench's clock goes on from the earlier version's time.
    so_far: dict[Any, float] = {}
    for member, lease, submitted_at, handed_out_at, seconds, steps in rows:
        is_first, before = lease not in so_far, so_far.get(lease, 0)
        so_far[lease] = max(before, seconds)
        if submitted_at < start:
            continue
        work = found[member]
        work.tasks += is_first
        work.steps += steps if is_first else 0
        work.untimed_tasks += is_first and not seconds
        work.milliseconds += round(1000 * (min(so_far[lease], limit) - min(before, limit)))
        work.longest_task_seconds = max(work.longest_task_seconds, seconds)
        elapsed = (submitted_at - handed_out_at).total_seconds() + _SLACK_SECONDS
        work.overstated_tasks += before <= elapsed < seconds
    for marks in statistics.gold_marks(statistics.made_here(project).filter(within)):
        work = found[marks["member"]]
        work.gold_answered, work.gold_agreed = marks["gold_answered"], marks["gold_agreed"]
    return found


def report(project: Project, terms: Terms, own_rates: Mapping[int, Decimal] | None = None) -> list[Line]:
    """A line for each member who worked. `own_rates`, by membership id, go before the common rate."""
    work, lines = _work(project, terms), []
    for member in project.members.filter(pk__in=work).select_related("user").order_by("user__username"):
        rate = (own_rates or {}).get(member.pk, terms.rate)
        cost = None if rate is None else work[member.pk].cost(rate, terms.per)
        lines.append(Line(member, work[member.pk], rate, cost))
    return lines


def total(lines: list[Line]) -> Line:
    sums = {field.name: sum(getattr(line.work, field.name) for line in lines) for field in fields(Work)}
    sums["longest_task_seconds"] = max((line.work.longest_task_seconds for line in lines), default=0)
    costs = [line.cost for line in lines if line.cost is not None]
    return Line(None, Work(**sums), None, sum(costs, Decimal(0)) if costs else None)


COLUMNS = [
    "labeler",
    "pseudonym",
    "since",
    "until",
    "active_hours",
    "tasks",
    "steps",
    "gold_answered",
    "gold_agreed",
    "gold_accuracy",
    "rate",
    "per",
    "cost",
    "untimed_tasks",
    "overstated_tasks",
]


def records(lines: list[Line], terms: Terms) -> Iterator[dict[str, Any]]:
    for line in lines:
        assert line.member is not None
        work, accuracy = line.work, line.work.gold_accuracy
        record = vars(work) | {
            "labeler": line.member.user.username,
            "pseudonym": line.member.user.pseudonym,
            "active_hours": round(work.hours, 6),
            "gold_accuracy": None if accuracy is None else round(accuracy, 4),
            "rate": line.rate,
            "cost": line.cost,
            **terms.model_dump(include={"since", "until", "per"}),
        }
        yield {column: record[column] for column in COLUMNS}


def csv_with_audit(admin: Membership, lines: list[Line], terms: Terms) -> str:
    text = f"Exported the hours from {terms.since} to {terms.until}."
    audit.record(admin.project, admin.user, audit.Kind.EXPORT, text)
    rows = (record.values() for record in records(lines, terms))
    return cells.BYTE_ORDER_MARK + cells.csv_lines([COLUMNS, *rows])
