"""Tables: a header, perhaps under a title, and rows of cells. CSV and TSV are read here."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from rewardmodel.core.errors import BadRow
from rewardmodel.formats.cells import restored
from rewardmodel.formats.containers.rows import MAX_ROW, Header, NoHeader, Row, Shown, too_long
from rewardmodel.formats.containers.text import Source

DELIMITERS = ",;\t|"
LINES_ABOVE_HEADER = 30


class Cells(NamedTuple):
    line: int
    values: list[Any]
    shown: Mapping[int, Shown] = {}

    def names(self) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.values]


def header_index(candidates: Sequence[Cells], header: Header) -> int:
    """The index of the header: the first row of several cells that names our column, as a title may too."""
    names = [list(filter(None, cells.names())) for cells in candidates]

    def merit(index: int) -> tuple[bool, bool, int, int]:
        accepted, width = any(map(header.accepts, names[index])), len(names[index])
        return accepted, width > 1, -candidates[index].line * accepted, width

    best = max(range(len(candidates)), key=merit)
    if not merit(best)[0]:
        raise NoHeader(header, candidates[best].line, names[best])
    return best


def rows(head: Cells, below: Iterable[Cells], delimiter: str = "") -> Iterator[Row]:
    names = head.names()
    if repeated := next((name for name in names if name and names.count(name) > 1), None):
        raise BadRow(head.line, f"two columns are named `{repeated}`.")
    spilled = f"more cells than columns. Put quotes around a text or a number with {delimiter!r}."

    def name(index: int) -> str:
        return (names[index] if index < len(names) else "") or f"column {index + 1}"

    for line, cells, shown in below:
        values = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
        if sum(len(value) for value in values if isinstance(value, str)) > MAX_ROW:
            raise too_long(line)
        filled = {i: value for i, value in enumerate(values) if value not in (None, "")}
        if filled and values not in (names, ["```"]):
            yield Row(
                line,
                {name(i): value for i, value in filled.items()},
                [shown[i].value if i in shown else cell for i, cell in enumerate(cells)],
                names,
                spilled if delimiter and max(filled) >= len(names) else "",
                {name(i): cell for i, cell in shown.items()},
                delimiter,
            )


def separated(source: Source, header: Header) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW)
    with closing(source.lines()) as top:  # type: ignore[type-var]
        candidates = [
            Cells(number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in enumerate(islice(top, LINES_ABOVE_HEADER), start=1)
            for delimiter in DELIMITERS
        ]
    best = header_index(candidates, header)
    skipped, delimiter = candidates[best].line, DELIMITERS[best % len(DELIMITERS)]

    def below() -> Iterator[Cells]:
        rest = islice(source.lines(), skipped, None)
        reader, line = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True), skipped + 1
        try:
            for cells in reader:
                yield Cells(line, list(map(restored, cells)))
                line = skipped + 1 + reader.line_num
        except csv.Error as error:
            raise BadRow(line, f"not valid CSV ({error}). Is a closing quote missing?") from None

    return rows(candidates[best], below(), delimiter)
