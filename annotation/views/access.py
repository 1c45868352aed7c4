"""The guards that every page goes through, and the small things that pages share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any
from urllib.parse import unquote, urlsplit

from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed, QueryDict
from django.urls import resolve
from django.utils.cache import add_never_cache_headers

from annotation.domain.core import permissions
from annotation.domain.jobs.job_types import JobType
from annotation.forms.described import add_errors
from annotation.models import Membership, Role, User
from annotation.views import resending
from annotation.views.errors import is_script, signed_out
from rewardmodel.core.errors import InvalidFields, Refusal

View = Callable[..., HttpResponseBase]

GET = ("GET", "HEAD")
POST = ("POST",)
FORM = (*GET, *POST)
PAGE_SIZE = 50
# The forms that an archived project still takes. People may leave it, and its disk may be freed.
IN_ARCHIVE = {
    *("archive-project", "delete-model", "cancel-job", "run-again", "webhooks"),
    *("team", "member", "withdraw-invitation", "password-link", "erase-member"),
}


def _is_writing(request: HttpRequest) -> bool:
    match = request.resolver_match
    return request.method not in GET and not (match and match.url_name in IN_ARCHIVE)


def _guard(
    find: Callable[[User, dict[str, Any], bool], Any], methods: tuple[str, ...]
) -> Callable[[View], View]:
    def decorate(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **route: Any) -> HttpResponseBase:
            if not request.user.is_authenticated:
                return signed_out() if is_script(request) else redirect_to_login(request.get_full_path())
            subject = find(request.user, route, _is_writing(request))
            # For the navigation.
            request.subject = subject  # type: ignore[attr-defined]
            if request.method not in methods:
                return HttpResponseNotAllowed(methods)
            response = resending.once(request, partial(view, request, subject, **route))
            add_never_cache_headers(response)
            return response

        return guarded

    return decorate


def signed_in(methods: tuple[str, ...] = GET) -> Callable[[View], View]:
    """Guard a view that needs a signed-in user, and pass it that user."""
    return _guard(lambda user, route, _: user, methods)


def requires(role: Role, methods: tuple[str, ...] = GET) -> Callable[[View], View]:
    """Guard a view that needs `role` in the URL's project, and pass it the user's membership."""

    def decorate(view: View) -> View:
        guarded = _guard(
            lambda user, route, writing: permissions.membership(user, route.pop("project"), role, writing),
            methods,
        )(view)
        guarded.role = role  # type: ignore[attr-defined]
        return guarded

    return decorate


def holds_lease(methods: tuple[str, ...] = POST) -> Callable[[View], View]:
    """Guard a view of the URL's lease, which must be the user's own, and pass it that lease."""
    return _guard(lambda user, route, _: permissions.own_lease(user, route.pop("lease_id")), methods)


def may_open(member: Membership, url: str) -> bool:
    """Whether one of the project's pages would let the member in."""
    view = resolve(unquote(urlsplit(url).path)).func
    return permissions.has_role(member, view.role)  # type: ignore[attr-defined]


def row_id(text: str | None) -> int:
    """An id from a query or a form, or 0, which matches no row."""
    return int(text[:18]) if text and text.isdecimal() else 0


def set_up_again(request: HttpRequest, member: Membership, *job_types: JobType[Any]) -> dict[str, Any]:
    """The parameters of the job that `?again=` names, for a form to start from."""
    jobs = member.project.jobs.filter(kind__in=[job_type.name for job_type in job_types])
    job = jobs.filter(pk=row_id(request.GET["again"])).first() if "again" in request.GET else None
    return job.parameters if job else {}


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_on(form: BaseForm) -> Iterator[None]:
    """Show a refusal on the form, so that what was typed is not lost."""
    try:
        yield
    except InvalidFields as invalid:
        add_errors(form, invalid)
    except Refusal as refusal:
        form.add_error(None, str(refusal))


def page_of(request: HttpRequest, rows: QuerySet[Any], count: int | None = None) -> Page:
    """The page that the request names. `count` spares a query, if the rows were counted already."""
    paginator = Paginator(rows, PAGE_SIZE)
    if count is not None:
        vars(paginator)["count"] = count
    return paginator.get_page(request.GET.get("page"))
