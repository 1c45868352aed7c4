"""Sampling, labels from machines, and the loop."""

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.jobs import STARTED, accepted
from annotation.api.routing import Operation
from annotation.domain import autolabeling, loop, registry, sampling
from annotation.models import Membership, Role
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers.rollouts import ROLLOUTS
from rewardmodel.records import Way


class Loop(BaseModel):
    on: bool
    note: str = Field(description="Why it stopped.")
    policy: loop.Policy


class Autolabeling(BaseModel, extra="forbid"):
    way: Way
    teacher: int | str | None = Field(default=None, description="Default: the promoted model.")
    generator: GeneratorSettings | None = Field(
        default=None, description="Default: the one that last sampled."
    )
    rollouts: int = ROLLOUTS
    limit: int | None = Field(default=None, le=10**9)
    labelled_only: bool = False


@Operation("POST", Role.RESEARCHER, STARTED, sampling.Order)
def sample(request: Request, member: Membership, body: sampling.Order) -> Response:
    """Sample solutions."""
    return accepted(sampling.start(member.project, body, member.user))


@Operation("POST", Role.RESEARCHER, STARTED, Autolabeling)
def autolabel(request: Request, member: Membership, body: Autolabeling) -> Response:
    """Add labels made by a machine."""
    teacher = registry.find(member.project, body.teacher) if body.teacher else None
    order = autolabeling.Order(
        body.way, teacher, body.generator, body.rollouts, body.limit, body.labelled_only
    )
    return accepted(autolabeling.start(member, order))


@Operation("GET", Role.RESEARCHER, {200: Loop})
def show_loop(request: Request, member: Membership) -> Loop:
    """Say whether the loop is on."""
    return Loop(**loop.state(member.project))


@Operation("POST", Role.RESEARCHER, {200: Loop}, loop.Policy)
def start_loop(request: Request, member: Membership, body: loop.Policy) -> Loop:
    """Start the loop."""
    loop.start(member.project, body)
    return Loop(**loop.state(member.project))


@Operation("DELETE", Role.RESEARCHER, {200: Loop})
def stop_loop(request: Request, member: Membership) -> Loop:
    """Stop the loop."""
    loop.stop(member.project)
    return Loop(**loop.state(member.project))
