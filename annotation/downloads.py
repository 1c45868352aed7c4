"""A file for the browser to save, for pages and the API alike."""

from collections.abc import Iterable, Iterator
from itertools import islice

from django.http import FileResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header

from annotation.domain.core import storage
from annotation.domain.core.errors import NotFound
from annotation.domain.exchange import exporting, importing, releases
from annotation.domain.exchange.label_filters import Options
from annotation.domain.learning import registry
from annotation.models import Membership


def attachment(pieces: Iterable[str | bytes], name: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(pieces, content_type=content_type, headers=headers)


def export(member: Membership, options: Options, begun: exporting.Export) -> StreamingHttpResponse:
    exporting.audit_export(member.project, options, member.user)
    name = exporting.file_name(member.project, options)
    response = attachment(_blocks(begun.records), name, options.format.content_type)
    if begun.notice:
        response["Stepmark-Notice"] = begun.notice
    return response


def release(member: Membership, name: str) -> FileResponse:
    frozen = releases.find(member.project, name)
    file = releases.open_with_audit(frozen, member.user)
    return FileResponse(file, as_attachment=True, filename=releases.file_name(frozen))


def model(member: Membership, model_id: int) -> StreamingHttpResponse:
    name, archive = registry.zip_with_audit(registry.find(member.project, model_id), member.user)
    return attachment(archive, name, "application/zip")


def rejects(member: Membership, import_id: int) -> FileResponse:
    origin = get_object_or_404(member.project.imports, pk=import_id, published=True)
    if not origin.rejects.name:
        raise NotFound("That import skipped no rows.")
    file = storage.opened(origin.rejects.name, origin)
    return FileResponse(file, as_attachment=True, filename=importing.rejects_name(origin))


def _blocks(records: Iterator[str]) -> Iterator[str]:
    while block := "".join(islice(records, 200)):
        yield block
