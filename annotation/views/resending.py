"""What keeps a double click or a reload from doing a thing twice."""

from collections.abc import Callable
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.middleware.csrf import CSRF_TOKEN_LENGTH

from annotation.domain.core import sent_forms
from annotation.views.errors import is_script
from rewardmodel.core.validation import digest


def once(request: HttpRequest, respond: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """Answer a form's second sending with the page that its first led to.

    Django masks the CSRF token anew whenever it renders a page, so the token tells one showing of a form
    from the next. Scripts send no such token, and their requests have their own rules.
    """
    if is_script(request) or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
        return respond()
    files = [(file.name, file.size) for _, files in request.FILES.lists() for file in files]
    key = digest(request.user.pk, request.get_full_path(), list(request.POST.lists()), files)
    if location := sent_forms.earlier_outcome(key):
        return HttpResponseRedirect(location)
    try:
        response = respond()
        location = response.get("Location")
        return response
    finally:
        sent_forms.record_outcome(key, location)


def show_once(request: HttpRequest, page: str, secret: str) -> HttpResponseRedirect:
    """Go to a page that shows a new token or link. Reloading that page then makes no second one."""
    request.session[f"secret for {unquote(page)}"] = secret
    # The browser may follow the second request of a double click before this one has been answered.
    request.session.save()
    return HttpResponseRedirect(page)


def secret_to_show(request: HttpRequest) -> str | None:
    return request.session.pop(f"secret for {request.path}", None)
