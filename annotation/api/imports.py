"""Bringing data in."""

from datetime import datetime
from typing import Any

from django.http import HttpResponseBase
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import downloads
from annotation.api.jobs import STARTED, accepted
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import FILE, Operation
from annotation.domain.exchange import fetching, importing, previewing
from annotation.domain.exchange.importing import ImportRequest
from annotation.domain.jobs.job_types import JobType
from annotation.models import Membership, Role
from rewardmodel.core.errors import Refusal
from rewardmodel.formats.published import DATA_SETS


class Import(BaseModel, from_attributes=True):
    number: int = Field(validation_alias="pk", serialization_alias="import")
    name: str
    report: dict[str, Any]
    created_at: datetime


class Fetch(BaseModel, extra="forbid"):
    name: str = Field(description=f"One of {', '.join(DATA_SETS)}.")


def _start(
    request: Request, member: Membership, options: importing.Options, job_type: JobType[ImportRequest]
) -> Response:
    if not (files := request.FILES.getlist("file")):
        raise Refusal("Send each file as `file` in a multipart form, as curl's -F file=@rows.jsonl does.")
    return accepted(importing.start_upload(job_type, member, files, options))


@Operation("GET", Role.ADMIN, {200: Page[Import]}, query=Paging)
def list_imports(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the imports."""
    return page(request, query, member.project.imports.filter(published=True), Import.model_validate)


@Operation("POST", Role.ADMIN, STARTED, importing.Options, file="file")
def import_file(request: Request, member: Membership, body: importing.Options) -> Response:
    """Import a file.

    Send `file` several times to import several as one.
    """
    return _start(request, member, body, importing.IMPORT)


@Operation("POST", Role.ADMIN, STARTED, importing.Options, file="file")
def preview_import(request: Request, member: Membership, body: importing.Options) -> Response:
    """Say what a file holds, and store none of it."""
    return _start(request, member, body, previewing.PREVIEW_IMPORT)


@Operation("GET", Role.ADMIN, {200: FILE})
def download_rejects(request: Request, member: Membership, import_id: int) -> HttpResponseBase:
    """Download the rows that an import skipped."""
    return downloads.rejects(member, import_id)


@Operation("POST", Role.ADMIN, STARTED, Fetch)
def fetch(request: Request, member: Membership, body: Fetch) -> Response:
    """Download a public data set, and import it."""
    return accepted(fetching.start(member, body.name))
