"""xlsx workbooks: the one sheet that has our header, with its cells as they are shown."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers import cell_formats, tables
from rewardmodel.formats.containers.rows import Header, NoHeader, Row, check_unpacked
from rewardmodel.formats.containers.tables import Cells
from rewardmodel.formats.containers.text import Source


def rows(source: Source, header: Header) -> Iterator[Row]:
    import openpyxl  # slow to import, and only this reader needs it

    with source.seekable() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                check_unpacked(sum(part.file_size for part in archive.infolist()), source.size)
            # It warns of styles and extensions, which say nothing about the cells.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(file, read_only=True, data_only=True, rich_text=True)
            with closing(book):
                yield from _the_sheet([s for s in book.worksheets if s.sheet_state == "visible"], header)
        except Refusal:
            raise
        except Exception as error:
            # Each part of a damaged workbook fails in a way of its own.
            raise Refusal(
                f"The file is not a sound xlsx spreadsheet or zip archive ({error}). Save it as xlsx or CSV."
            ) from None


def _the_sheet(sheets: list[Any], header: Header) -> Iterator[Row]:
    found, faults = {}, []
    for sheet in sheets:
        top = [row for row in islice(_cells(sheet), tables.LINES_ABOVE_HEADER) if any(row.names())]
        try:
            if top:
                found[sheet] = top[tables.header_index(top, header)]
        except NoHeader as fault:
            faults.append(fault)
    if len(found) > 1:
        titles = " and ".join(f"`{sheet.title}`" for sheet in found)
        raise Refusal(f"The sheets {titles} each have rows to read. Save each as a file of its own.")
    if faults and not found:
        raise faults[0]
    for sheet, head in found.items():
        yield from tables.rows(head, (row for row in _cells(sheet) if row.line > head.line))


def _cells(sheet: Any) -> Iterator[Cells]:
    from openpyxl.worksheet._reader import WorkSheetParser

    # A read-only sheet's own `iter_rows` drops the superscripts of text that is stored in its cell.
    book = sheet.parent
    with sheet._get_source() as xml:
        formats = (book._date_formats, book._timedelta_formats)
        parser = WorkSheetParser(xml, sheet._shared_strings, True, book.epoch, *formats, rich_text=True)
        for line, parsed in parser.parse():
            read = [cell_formats.read(cell) for cell in sheet._get_row(parsed)]
            shown = {index: shown for index, (_, shown) in enumerate(read) if shown}
            yield Cells(line, [value for value, _ in read], shown)
