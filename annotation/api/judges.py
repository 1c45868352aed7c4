"""Judges beside people, and accepting their verdicts."""

from pydantic import BaseModel, Field
from rest_framework.request import Request

from annotation.api.routing import Operation
from annotation.domain.corpus import acceptances
from annotation.domain.judging import accepting, comparison
from annotation.domain.judging.accepting import Bound
from annotation.models import Membership, Role


class Compared(BaseModel):
    solutions: int = Field(description="Picked uniformly, and labelled blind by people too.")
    first_error: float | None = Field(description="The share with people's first error, or like them none.")
    interval: list[float] | None


class Judge(Compared):
    steps: float | None
    steps_interval: list[float] | None
    verdicts: int
    version: int | None = Field(description="Of its rubric. Null if its verdicts were imported.")
    in_panel: bool
    prompt_tokens: int
    completion_tokens: int
    cost: float | None


class Panel(Compared):
    judges: list[str]


class Baseline(Compared):
    always: int | None = Field(description="People's commonest first error, from 0, or null for none.")


class Judges(BaseModel):
    judges: dict[str, Judge]
    panel: Panel
    baseline: Baseline


class Accepted(BaseModel):
    max_error: float
    confidence: float
    judges: list[str]
    judged: int
    audited: int
    accepted: int
    share: float
    left: int = Field(description="Judged solutions that still need a person.")
    labels_needed: int = Field(description="More uniform labels, if the audit is too small to accept any.")
    hours_saved: float | None
    message: str


class Withdrawn(BaseModel):
    withdrawn: int


@Operation("GET", Role.RESEARCHER, {200: Judges})
def compare(request: Request, member: Membership) -> Judges:
    """Compare the judges with people."""
    return Judges(**comparison.compare(member.project))


@Operation("GET", Role.ADMIN, {200: Accepted}, query=Bound)
def preview(request: Request, member: Membership, query: Bound) -> Accepted:
    """Say how many verdicts could be accepted."""
    return Accepted(**accepting.preview(member.project, query))


@Operation("POST", Role.ADMIN, {200: Accepted}, Bound)
def accept(request: Request, member: Membership, body: Bound) -> Accepted:
    """Accept the verdicts that the audit allows, in place of any that were accepted before."""
    return Accepted(**accepting.accept(member.project, body, member.user))


@Operation("DELETE", Role.ADMIN, {200: Withdrawn})
def withdraw(request: Request, member: Membership) -> Withdrawn:
    """Withdraw the accepted verdicts."""
    return Withdrawn(withdrawn=acceptances.withdraw(member.project, member.user))
