"""Taking data out."""

from datetime import datetime

from django.http import HttpResponseBase
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import downloads
from annotation.api.jobs import STARTED, accepted
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import FILE, Operation
from annotation.domain.exchange import exporting, label_filters, releases
from annotation.models import Membership, Role


class NewRelease(releases.Options, frozen=True):
    name: str = Field(description="Such as v1.0.")


class Release(BaseModel, from_attributes=True):
    name: str
    format: str
    records: dict[str, int]
    size: int
    sha256: str = Field(description="Of the zip file.")
    card: str
    created_at: datetime


@Operation("GET", Role.ADMIN, {200: FILE}, query=label_filters.Options)
def export(request: Request, member: Membership, query: label_filters.Options) -> HttpResponseBase:
    """Download the labels, as they are now.

    If nothing matches, the file is empty and the header `Stepmark-Notice` says why.
    """
    return downloads.export(member, query, exporting.begin(member.project, query))


@Operation("GET", Role.ADMIN, {200: Page[Release]}, query=Paging)
def list_releases(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the releases."""
    return page(request, query, member.project.releases.all(), Release.model_validate)


@Operation("POST", Role.ADMIN, STARTED, NewRelease)
def freeze_release(request: Request, member: Membership, body: NewRelease) -> Response:
    """Freeze a release."""
    return accepted(releases.start(member, body.name, releases.Options(**body.model_dump(exclude={"name"}))))


@Operation("GET", Role.ADMIN, {200: FILE})
def download_release(request: Request, member: Membership, name: str) -> HttpResponseBase:
    """Download a release as a zip file."""
    return downloads.release(member, name)
