"""Sampling, and the loop."""

from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.access import requires
from annotation.api.jobs import accepted
from annotation.domain import loop, sampling
from annotation.models import Membership, Role
from rewardmodel.validation import validated


@requires(Role.RESEARCHER, "POST")
def sample(request: Request, member: Membership) -> Response:
    return accepted(sampling.start(member.project, validated(sampling.Order, request.data), member.user))


@requires(Role.RESEARCHER, "GET", "POST", "DELETE")
def the_loop(request: Request, member: Membership) -> Response:
    project = member.project
    if request.method == "POST":
        loop.start(project, validated(loop.Policy, request.data))
    elif request.method == "DELETE":
        loop.stop(project)
    return Response(loop.state(project))
