"""The rows of a JSON Lines, JSON, CSV, TSV, xlsx, Parquet or Arrow file, each with its line."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers import columnar, folders, json_rows, tables, workbooks
from rewardmodel.formats.containers.rows import Header, Row
from rewardmodel.formats.containers.text import Source

_OLD_EXCEL, _LFS_POINTER = b"\xd0\xcf\x11\xe0", "version https://git-lfs."
_JSON_NAMES = {".jsonl", ".json", ".ndjson"}
# An array, or a record that goes on below its first line.
_DOCUMENT = re.compile(r'\[\s*(?:[{\]]|\Z)|\{[^\n]*(?<![}\s])\s*\n\s*["}\]]|\{\s*\n')


def read_rows(path: Path, header: Header) -> Iterator[Row]:
    """The rows of a file, or of all data files in a folder or an archive."""
    with folders.opened([path]) as listing:
        for source in listing.sources:
            yield from rows_of(source, header)


def rows_of(source: Source, header: Header) -> Iterator[Row]:
    """The content decides the container, since names of uploads cannot be trusted to."""
    magic = source.start()
    if magic.startswith(columnar.MAGIC):
        return columnar.rows(source)
    if magic.startswith(folders.ZIP):
        return workbooks.rows(source, header)
    if magic.startswith(_OLD_EXCEL):
        raise Refusal("The file is an xls spreadsheet, or has a password. Save it as plain xlsx or as CSV.")
    with source.text() as file:
        start = next(filter(None, (text.lstrip() for text in iter(lambda: file.read(2**16), ""))), "")
    if start.startswith(_LFS_POINTER):
        raise Refusal(
            "The file is a Git LFS pointer, not the data. Run `git lfs pull`, or download the file itself."
        )
    # As it is copied from a chat.
    start = re.sub(r"\A```\w*\s*", "", start)
    if not start:
        return iter(())
    if _DOCUMENT.match(start):
        return json_rows.document(source)
    if start.startswith("{") or _JSON_NAMES.intersection(PurePath(source.name.lower()).suffixes[-2:]):
        return json_rows.lines(source)
    return tables.separated(source, header)
