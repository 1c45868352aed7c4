"""A file for the browser to save, for pages and the API alike."""

from collections.abc import Iterable, Iterator
from itertools import islice

from django.db.models.fields.files import FieldFile
from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotation.domain import exporting, importing, releases
from annotation.domain.errors import Conflict, NotFound
from annotation.models import Import, Project, Release


def attachment(pieces: Iterable[str | bytes], name: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name) or ""}
    return StreamingHttpResponse(pieces, content_type=content_type, headers=headers)


def export(project: Project, options: exporting.Options) -> StreamingHttpResponse:
    records = exporting.records(project, options)
    return attachment(_blocks(records), exporting.file_name(project, options), options.format.content_type)


def release(frozen: Release) -> FileResponse:
    return _stored(frozen.file, releases.file_name(frozen))


def rejects(origin: Import) -> FileResponse:
    if not origin.rejects:
        raise NotFound("That import skipped no rows.")
    return _stored(origin.rejects, importing.rejects_name(origin))


def _blocks(records: Iterator[str]) -> Iterator[str]:
    while block := "".join(islice(records, 200)):
        yield block


def _stored(file: FieldFile, name: str) -> FileResponse:
    try:
        return FileResponse(file.open("rb"), as_attachment=True, filename=name)
    except FileNotFoundError:
        raise Conflict(f"The file of {name} is missing from the server.") from None
