"""The access log, and the client's IP address behind a proxy."""

import logging
import time
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

logger = logging.getLogger(__name__)


def client_address(request: HttpRequest) -> str | None:
    """The client's IP address. Only the last X-Forwarded-For entry is the proxy's; others can be forged."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.PUBLIC_URL else ""
    return forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR")


def log_requests(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def logged(request: HttpRequest) -> HttpResponse:
        start = time.perf_counter()
        response = respond(request)
        match = request.resolver_match
        if logger.isEnabledFor(logging.INFO) and not (match and match.url_name == "health"):
            about = {
                "method": request.method,
                # Not the path, which for an invitation or a password link is a secret.
                "route": match and match.route,
                "project": match and match.kwargs.get("project"),
                "status": response.status_code,
                "milliseconds": round(1000 * (time.perf_counter() - start), 1),
                "user": getattr(getattr(request, "user", None), "username", "") or None,
                "address": client_address(request),
            }
            logger.info("request", extra=about)
        return response

    return logged
