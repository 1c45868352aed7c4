"""Every error leaves as `{"detail": message}`."""

import logging
import sys
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, SuspiciousOperation
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.urls import reverse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from pydantic import BaseModel
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation.domain.core import disk
from annotation.domain.core.errors import http_status
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import storable

logger = logging.getLogger(__name__)


class Error(BaseModel):
    detail: str


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"detail": storable(str(error))}, status=http_status(error))
    if isinstance(error, OperationalError):
        logger.error("The database did not answer: %s", error)
        message = disk.explain(error) or "The database did not answer. Send the same request again shortly."
        return Response({"detail": message}, status=503, headers={"Retry-After": "2"})
    if isinstance(error, RecursionError):
        return Response({"detail": "The JSON is nested too deeply."}, status=400)
    if isinstance(error, RequestDataTooBig):
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 10**6
        return Response({"detail": f"A body stops at {limit} MB. Send more as a file to import."}, status=413)
    if isinstance(error, SuspiciousOperation):
        return Response({"detail": "The request has too many fields or files, or is malformed."}, status=400)
    return exception_handler(error, context)


@csrf_exempt
def no_route(request: HttpRequest, rest: str) -> HttpResponse:
    hint = f"{reverse('api-docs')} lists them" if rest.endswith("/") or not rest else "each ends in a slash"
    return JsonResponse({"detail": f"There is no such route; {hint}."}, status=404)


def server_error(request: HttpRequest) -> HttpResponse:
    # Django calls this while it handles the exception, which may come from any middleware.
    full = disk.explain(sys.exception())
    if request.path.startswith("/api/"):
        message = full or "The server failed. Its log has the cause."
        return JsonResponse({"detail": message}, status=503 if full else 500)
    if full and request.headers.get("HX-Request"):
        return HttpResponse(full, status=503, content_type="text/plain; charset=utf-8")
    if full:
        return HttpResponse(render_to_string("refusal.html", {"message": full}), status=503)
    return defaults.server_error(request)
