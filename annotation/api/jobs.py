"""Following and cancelling jobs."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from django.urls import reverse
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import models
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import Operation
from annotation.domain.jobs import job_queue
from annotation.domain.runtime import job_catalog
from annotation.models import Membership, Role


class Job(BaseModel):
    job: int
    kind: str = Field(json_schema_extra={"enum": list(job_catalog.job_types())})
    state: models.Job.State
    stage: str
    done: int
    total: int
    error: str
    idle_reason: str = Field(description="Why a job that is done changed nothing, if that is so.")
    log: str
    created_at: datetime
    result: dict[str, Any]


class JobFilter(Paging):
    state: models.Job.State | None = None


STARTED = {202: Job}


def _job(job: models.Job) -> Job:
    fields = {name: getattr(job, name) for name in Job.model_fields.keys() - {"job", "result"}}
    return Job(
        job=job.pk, result={key: value for key, value in job.result.items() if key != "path"}, **fields
    )


def accepted(job: models.Job) -> Response:
    location = reverse("api-job", args=[job.project.slug, job.pk])
    return Response(_job(job).model_dump(), 202, headers={"Location": location})


@Operation("GET", Role.RESEARCHER, {200: Page[Job]}, query=JobFilter)
def list_jobs(request: Request, member: Membership, query: JobFilter) -> BaseModel:
    """List the jobs."""
    rows = job_queue.listed(member.project).defer("parameters")
    return page(request, query, rows.filter(state=query.state) if query.state else rows, _job)


@Operation("GET", Role.RESEARCHER, {200: Job})
def show_job(request: Request, member: Membership, job_id: int) -> Job:
    """Follow a job.

    It is over once `state` is neither queued nor running.
    """
    return _job(get_object_or_404(member.project.jobs, pk=job_id))


@Operation("POST", Role.RESEARCHER, {200: Job})
def cancel_job(request: Request, member: Membership, job_id: int) -> Job:
    """Cancel a job."""
    job = get_object_or_404(member.project.jobs, pk=job_id)
    job_catalog.cancel(member, job)
    job.refresh_from_db()
    return _job(job)
