"""The rows of a JSON Lines, JSON, CSV, TSV, xlsx or Parquet file, each with the line on which it starts."""

import re
from collections.abc import Iterator
from pathlib import Path

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers import json_rows, parquet, tables
from rewardmodel.formats.containers.rows import Header, Row
from rewardmodel.formats.containers.text import Source

_GZIP, _OLD_EXCEL = b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
_JSON_NAMES = {".jsonl", ".json", ".ndjson"}
# An array, or a record that goes on below its first line.
_DOCUMENT = re.compile(r'\[\s*(?:[{\]]|\Z)|\{[^\n]*(?<![}\s])\s*\n\s*["}\]]|\{\s*\n')


def read_rows(path: Path, header: Header) -> Iterator[Row]:
    """The content decides the container, since names of uploads cannot be trusted to."""
    try:
        source = Source(path, packed=_magic(Source(path)).startswith(_GZIP))
        source.check_size()
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    magic = _magic(source)
    if magic == b"PAR1":
        return parquet.rows(source)
    if magic == b"PK\x03\x04":
        return tables.workbook(source, header)
    if magic == _OLD_EXCEL:
        raise Refusal("The file is an xls spreadsheet, or has a password. Save it as plain xlsx or as CSV.")
    with source.text() as file:
        start = next(filter(None, (text.lstrip() for text in iter(lambda: file.read(2**16), ""))), "")
    # As it is copied from a chat.
    start = re.sub(r"\A```\w*\s*", "", start)
    if not start:
        return iter(())
    if _DOCUMENT.match(start):
        return json_rows.document(source)
    if start.startswith("{") or _JSON_NAMES.intersection(map(str.lower, path.suffixes[-2:])):
        return json_rows.lines(source)
    return tables.separated(source, header)


def _magic(source: Source) -> bytes:
    with source.binary() as file:
        return bytes(file.read(4))
