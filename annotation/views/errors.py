"""Refusals as answers: plain text for our scripts, a message or a page for people."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme

from annotation.domain.core.errors import http_status
from rewardmodel.core.errors import Refusal


def is_script(request: HttpRequest) -> bool:
    return request.headers.get("HX-Request") == "true"


def _text(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")


def signed_out() -> HttpResponse:
    """Tell a script that its user is signed out. It would follow a redirect, and take that for a save."""
    return _text("You are signed out.", 401)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if is_script(request):
        return signed_out()
    message = "This form has expired. Go back, reload the page and send it again."
    return render(request, "refusal.html", {"message": message}, status=403)


class RefusalMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refusal):
            return None
        status = http_status(error)
        if is_script(request):
            return _text(str(error), status)
        back = request.headers.get("Referer", "")
        from_our_page = url_has_allowed_host_and_scheme(back, {request.get_host()})
        if request.method == "POST" and status in (400, 409) and from_our_page:
            messages.error(request, str(error))
            return redirect(back)
        return render(request, "refusal.html", {"message": str(error)}, status=status)
