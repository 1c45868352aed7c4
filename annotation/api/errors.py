"""Every error leaves as `{"detail": message}`."""

from typing import Any

from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation.domain.errors import http_status
from rewardmodel.errors import Refusal


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        return Response({"detail": str(error)}, status=http_status(error))
    if isinstance(error, RecursionError):
        return Response({"detail": "The JSON is nested too deeply."}, status=400)
    return exception_handler(error, context)
