"""The loop's policy, and its switch."""

from pydantic import BaseModel, Field
from rest_framework.request import Request

from annotation.api.routing import Operation
from annotation.domain.loop import loop_policy
from annotation.domain.loop.loop_policy import Policy, loop_state, policy_of
from annotation.models import Membership, Role


class Loop(BaseModel):
    on: bool
    note: str = Field(description="Why it stopped.")
    warning: str = Field(description="Which labels it cannot get while it is on, and why.")
    policy: Policy


@Operation("GET", Role.RESEARCHER, {200: Loop})
def show_loop(request: Request, member: Membership) -> Loop:
    """Say whether the loop is on."""
    return Loop(**loop_state(member.project))


@Operation("POST", Role.RESEARCHER, {200: Loop}, Policy)
def start_loop(request: Request, member: Membership, body: Policy) -> Loop:
    """Start the loop.

    What is left out stays as it is in the project's policy.
    """
    loop_policy.start_loop(
        member.project, policy_of(member.project).but(**body.model_dump(exclude_unset=True)), by=member.user
    )
    return Loop(**loop_state(member.project))


@Operation("DELETE", Role.RESEARCHER, {200: Loop})
def stop_loop(request: Request, member: Membership) -> Loop:
    """Stop the loop."""
    loop_policy.stop_loop(member.project)
    return Loop(**loop_state(member.project))
