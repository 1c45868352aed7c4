"""Following and cancelling jobs."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.access import requires
from annotation.domain import jobs, permissions
from annotation.models import Job, Membership, Role


def _body(job: Job) -> dict[str, Any]:
    fields = ("kind", "state", "stage", "done", "total", "error", "log")
    result = {key: value for key, value in job.result.items() if key != "path"}
    return {"job": job.pk, **{name: getattr(job, name) for name in fields}, "result": result}


def accepted(job: Job) -> Response:
    return Response(
        _body(job), 202, headers={"Location": reverse("api-job", args=[job.project.slug, job.pk])}
    )


@requires(Role.RESEARCHER, "GET")
def show(request: Request, member: Membership, job_id: int) -> Response:
    return Response(_body(get_object_or_404(member.project.jobs, pk=job_id)))


@requires(Role.RESEARCHER, "POST")
def cancel(request: Request, member: Membership, job_id: int) -> Response:
    job = get_object_or_404(member.project.jobs, pk=job_id)
    permissions.require_cancel(member, job)
    jobs.cancel(job)
    job.refresh_from_db()
    return Response(_body(job))
