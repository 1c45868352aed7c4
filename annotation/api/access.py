"""The guard of every route about a project."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from rest_framework.decorators import api_view
from rest_framework.request import Request

from annotation.domain import permissions
from annotation.models import Role, User

View = Callable[..., Any]


def requires(role: Role, *methods: str) -> Callable[[View], View]:
    """The view is given the user's membership of the project in the URL."""

    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, project: str, **route: Any) -> Any:
            return view(request, permissions.membership(cast(User, request.user), project, role), **route)

        # `parser_classes` and the like come along with `wraps`.
        return api_view(list(methods))(guarded)

    return decorate
