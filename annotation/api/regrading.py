"""Grading stored solutions again."""

from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.jobs import STARTED, accepted
from annotation.api.routing import Operation
from annotation.domain.corpus import regrading
from annotation.models import Membership, Role


@Operation("POST", Role.ADMIN, STARTED)
def preview_regrade(request: Request, member: Membership) -> Response:
    """Find which grades would change.

    The job's result counts them, and gives examples. Nothing is changed.
    """
    return accepted(regrading.start(member, preview=True))


@Operation("POST", Role.ADMIN, STARTED)
def regrade(request: Request, member: Membership) -> Response:
    """Grade the solutions again.

    Admins' corrections and imported grades stay.
    """
    return accepted(regrading.start(member, preview=False))
