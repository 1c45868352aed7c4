"""The loop's policy, and its switch."""

from pydantic import BaseModel, Field
from rest_framework.request import Request

from annotation.api.routing import Operation
from annotation.domain.loop import automation
from annotation.models import Membership, Role


class Loop(BaseModel):
    on: bool
    note: str = Field(description="Why it stopped.")
    policy: automation.Policy


@Operation("GET", Role.RESEARCHER, {200: Loop})
def show_loop(request: Request, member: Membership) -> Loop:
    """Say whether the loop is on."""
    return Loop(**automation.state(member.project))


@Operation("POST", Role.RESEARCHER, {200: Loop}, automation.Policy)
def start_loop(request: Request, member: Membership, body: automation.Policy) -> Loop:
    """Start the loop.

    What is left out stays as it is in the project's policy.
    """
    automation.start(
        member.project, automation.policy_of(member.project).but(**body.model_dump(exclude_unset=True))
    )
    return Loop(**automation.state(member.project))


@Operation("DELETE", Role.RESEARCHER, {200: Loop})
def stop_loop(request: Request, member: Membership) -> Loop:
    """Stop the loop."""
    automation.stop(member.project)
    return Loop(**automation.state(member.project))
