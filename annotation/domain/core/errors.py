"""Refusals that pages and the API answer with a status other than 400."""

from rewardmodel.core.errors import Refusal


class NotFound(Refusal):
    """What was asked for does not exist, or this user may not know that it does."""


class Forbidden(Refusal):
    """The user's role or standing does not allow the request."""


class Conflict(Refusal):
    """The request no longer fits the state of the project, because something else happened first."""


def http_status(refusal: Refusal) -> int:
    return {NotFound: 404, Forbidden: 403, Conflict: 409}.get(type(refusal), 400)
