"""The rows of a JSON Lines, JSON, CSV or Parquet file, each with the line on which it starts."""

import csv
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from rewardmodel.errors import BadRow, Refusal

Row = tuple[int, Any]

MAX_CELL = 10_000_000
_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_OTHER_CONTAINERS = {b"PK\x03\x04": "a spreadsheet or a zip archive", b"\x1f\x8b": "compressed"}


def read_rows(path: Path, is_header: Callable[[list[str]], bool], column: str = "problem") -> Iterator[Row]:
    """The content decides the container, since names of uploads cannot be trusted to."""
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise Refusal(f"Cannot read {path}: {error.strerror}.") from None
    if magic == b"PAR1":
        return _parquet(path)
    for start, kind in _OTHER_CONTAINERS.items():
        if magic.startswith(start):
            raise Refusal(f"The file is {kind}. Save it as plain JSON Lines, JSON, CSV or Parquet.")
    first = next((line.strip() for line in _lines(path) if line.strip()), "")
    if not first:
        return iter(())
    if first == "{" or first.startswith("["):
        return _json_document(path)
    if first.startswith("{") or path.suffix.lower() in (".jsonl", ".json", ".ndjson"):
        return _json_lines(path)
    return _table(path, is_header, column)


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        lines = chain.from_iterable(chunk.splitlines() for chunk in file)
        for number, line in enumerate(lines, start=1):
            try:
                yield line.decode("utf-8-sig") + "\n"
            except UnicodeDecodeError:
                raise BadRow(number, "this is not UTF-8 text. Save the file as UTF-8.") from None


def _not_json(line: int, error: Exception) -> BadRow:
    if isinstance(error, json.JSONDecodeError):
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if error.doc[error.pos : error.pos + 1] == "\n" and "control character" in cause:
            cause = "a closing quote is missing"
        return BadRow(line, f"not valid JSON at column {error.colno}: {cause}.")
    return BadRow(line, "the JSON is nested too deeply, or holds too long a number.")


def _json_lines(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), start=1):
        if line.strip():
            try:
                yield number, json.loads(line.rstrip())
            except (ValueError, RecursionError) as error:
                raise _not_json(number, error) from None


def _json_document(path: Path) -> Iterator[Row]:
    """An array of records, or indented records one after another."""
    text = "".join(_lines(path)).rstrip()
    in_array = text.lstrip().startswith("[")
    position = text.index("[") + 1 if in_array else 0
    decoder = json.JSONDecoder()
    line, counted = 1, 0
    while gap := _BETWEEN_RECORDS.match(text, position):
        position = gap.end()
        line, counted = line + text.count("\n", counted, position), position
        if position == len(text) - in_array and (not in_array or text[position] == "]"):
            return
        if position == len(text):
            raise BadRow(line, "the JSON array has no closing `]`. Was the file cut short?")
        try:
            record, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise _not_json(getattr(error, "lineno", line), error) from None
        yield line, record


def _table(path: Path, is_header: Callable[[list[str]], bool], column: str) -> Iterator[Row]:
    csv.field_size_limit(MAX_CELL)
    top = list(islice(_lines(path), _LINES_ABOVE_HEADER))
    headers = [
        (skipped, delimiter, cells)
        for skipped, line in enumerate(top)
        for delimiter in _DELIMITERS
        if is_header(cells := next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
    ]
    if not headers:
        raise BadRow(1, f"no column is named `{column}` in {top[0].strip()!r:.80}. Rename or map one.")
    # The widest, since a title above the header may be just "Problem".
    skipped, delimiter, names = max(headers, key=lambda header: sum(map(bool, header[2])))
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise BadRow(skipped + 1, f"two columns are named `{repeated}`.")

    below = islice(_lines(path), skipped + 1, None)
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 2
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise BadRow(line, f"more cells than columns. Put quotes around text with {delimiter!r}.")
            row = {
                name or f"column {i + 1}": cell.strip()
                for i, (name, cell) in enumerate(zip(names, cells, strict=False))
                if cell.strip()
            }
            if row and cells != names and cells != ["```"]:
                yield line, row
            line = skipped + 2 + reader.line_num
    except csv.Error as error:
        raise BadRow(line, f"not valid CSV ({error}). Is a closing quote missing?") from None


def _parquet(path: Path) -> Iterator[Row]:
    import pyarrow.parquet  # 100 MB that only this reader needs

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = file.iter_batches(batch_size=500)
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), start=1)
    except (pyarrow.ArrowException, OSError) as error:
        raise Refusal(f"The Parquet file is damaged: {error}") from None
