"""Rows that an import skipped, as a file to mend and import again."""

import json
from typing import IO

from rewardmodel.core.errors import BadRow
from rewardmodel.formats.cells import BYTE_ORDER_MARK, csv_lines
from rewardmodel.formats.containers.rows import Row

# Says what is wrong with a row. Reading ignores it.
KEY = "import_error"


class Rejects:
    """A table's rows come back as CSV, and all others as JSON Lines."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.count, self.suffix = file, 0, ".jsonl"
        self.first: BadRow | None = None

    def add(self, row: Row, fault: BadRow) -> None:
        text = self._cells(row, fault) if isinstance(row.written, list) else self._line(row, fault)
        self.file.write(text.encode(errors="backslashreplace"))
        self.count, self.first = self.count + 1, self.first or fault

    def _cells(self, row: Row, fault: BadRow) -> str:
        self.suffix = ".csv"
        earlier = list(row.columns[:1]) == [KEY]
        header = "" if self.count else BYTE_ORDER_MARK + csv_lines([[KEY, *row.columns[earlier:]]])
        return header + csv_lines([[str(fault), *(row.written or [])[earlier:]]])

    def _line(self, row: Row, fault: BadRow) -> str:
        if isinstance(row.value, dict):
            row.value.pop(KEY, None)
            return json.dumps({KEY: str(fault), **row.value}, ensure_ascii=False, default=str) + "\n"
        # A line that is no object has no place for the cause.
        return f"{row.written or json.dumps(row.value)}\n"
