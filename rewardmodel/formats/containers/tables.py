"""CSV, TSV and xlsx: a header, perhaps under a title, and rows of cells."""

import csv
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import Any

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.formats.cells import restored
from rewardmodel.formats.containers.rows import MAX_ROW, Header, NoHeader, Row, check_unpacked, too_long
from rewardmodel.formats.containers.text import Source

DELIMITERS = ",;\t|"
LINES_ABOVE_HEADER = 30

Cells = tuple[int, list[Any]]


def _best(candidates: Sequence[Cells], header: Header) -> int:
    """The index of the header: the first row of several cells that names our column, as a title may too."""
    names = [list(filter(None, _names(cells))) for _, cells in candidates]

    def merit(index: int) -> tuple[bool, bool, int, int]:
        accepted, width = any(map(header.accepts, names[index])), len(names[index])
        return accepted, width > 1, -candidates[index][0] * accepted, width

    best = max(range(len(candidates)), key=merit)
    if not merit(best)[0]:
        raise NoHeader(header, candidates[best][0], names[best])
    return best


def _names(cells: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in cells]


def _rows(head: Cells, below: Iterable[Cells], advice: str = "") -> Iterator[Row]:
    names = _names(head[1])
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise BadRow(head[0], f"two columns are named `{repeated}`.")
    for line, cells in below:
        values = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
        if sum(len(value) for value in values if isinstance(value, str)) > MAX_ROW:
            raise too_long(line)
        filled = {i: value for i, value in enumerate(values) if value not in (None, "")}
        if filled and values not in (names, ["```"]):
            row = {(names[i] if i < len(names) else "") or f"column {i + 1}": v for i, v in filled.items()}
            spills = advice and max(filled) >= len(names)
            yield Row(line, row, cells, names, f"more cells than columns. {advice}" if spills else "")


def separated(source: Source, header: Header) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW)
    with closing(source.lines()) as top:  # type: ignore[type-var]
        candidates = [
            (number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(islice(top, LINES_ABOVE_HEADER), start=1)
            for delimiter in DELIMITERS
        ]
    best = _best(candidates, header)
    skipped, delimiter = candidates[best][0], DELIMITERS[best % len(DELIMITERS)]

    def below() -> Iterator[Cells]:
        rest = islice(source.lines(), skipped, None)
        reader, line = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True), skipped + 1
        try:
            for cells in reader:
                yield line, list(map(restored, cells))
                line = skipped + 1 + reader.line_num
        except csv.Error as error:
            raise BadRow(line, f"not valid CSV ({error}). Is a closing quote missing?") from None

    return _rows(candidates[best], below(), f"Put quotes around text with {delimiter!r}.")


def workbook(source: Source, header: Header) -> Iterator[Row]:
    import openpyxl  # slow to import, and only this reader needs it

    with source.binary() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_unpacked(sum(part.file_size for part in archive.infolist()), source.path.stat().st_size)
            # It warns of styles and extensions, which say nothing about the cells.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                yield from _the_sheet([s for s in book.worksheets if s.sheet_state == "visible"], header)
        except Refusal:
            raise
        except Exception as error:
            # Each part of a damaged workbook fails in a way of its own.
            raise Refusal(
                f"The file is a zip archive, and not a sound xlsx spreadsheet ({error}). Unpack it first."
            ) from None


def _the_sheet(sheets: list[Any], header: Header) -> Iterator[Row]:
    found, faults = {}, []
    for sheet in sheets:
        top = [row for row in islice(_cells(sheet), LINES_ABOVE_HEADER) if any(_names(row[1]))]
        try:
            if top:
                found[sheet] = top[_best(top, header)]
        except NoHeader as fault:
            faults.append(fault)
    if len(found) > 1:
        titles = " and ".join(f"`{sheet.title}`" for sheet in found)
        raise Refusal(f"The sheets {titles} each have rows to read. Save each as a file of its own.")
    if faults and not found:
        raise faults[0]
    for sheet, head in found.items():
        yield from _rows(head, islice(_cells(sheet), head[0], None))


def _cells(sheet: Any) -> Iterator[Cells]:
    from openpyxl.utils.escape import unescape

    # Some programs state a wrong size.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
        yield line, [unescape(c).replace("\r\n", "\n") if isinstance(c, str) else c for c in cells]
