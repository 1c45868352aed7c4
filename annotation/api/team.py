"""The team's hours and cost."""

from datetime import date
from uuid import UUID

from pydantic import BaseModel, Field
from rest_framework.request import Request

from annotation.api.routing import Operation
from annotation.domain.people import hours
from annotation.models import Membership, Role


class LabelerHours(BaseModel):
    labeler: str
    pseudonym: UUID
    since: date
    until: date
    active_hours: float
    tasks: int
    steps: int
    gold_answered: int
    gold_agreed: int
    gold_accuracy: float | None
    rate: float | None
    per: hours.Per
    cost: float | None
    untimed_tasks: int = Field(description="Tasks that came with no time.")
    overstated_tasks: int = Field(description="Tasks that state more time than passed since their lease.")


class Hours(BaseModel):
    labelers: list[LabelerHours]


@Operation("GET", Role.ADMIN, {200: Hours}, query=hours.Terms)
def show_hours(request: Request, member: Membership, query: hours.Terms) -> Hours:
    """Report each labeler's work between two dates, and its cost."""
    records = hours.records(hours.report(member.project, query), query)
    return Hours(labelers=[LabelerHours(**record) for record in records])
