"""What every container gives, and how much of it may come."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.formats.notes import Note

MAX_SIZE = 20 * 10**9
# Real data unpacks to about ten times its size.
MAX_RATIO, ANY_RATIO_UP_TO = 200, 250 * 10**6
MAX_ROW = 20 * 10**6
MAX_NESTING = 50


class Shown(NamedTuple):
    """A value as its author saw it, such as 35% for a stored 0.35."""

    value: str | float
    note: Note | None = None
    is_date: bool = False


class Row(NamedTuple):
    line: int
    value: Any
    written: str | list[Any] | None = None
    """The line or the cells as the file had them, where it has such things."""
    columns: Sequence[str] = ()
    fault: str = ""
    """Why it cannot be read, though the rows after it can."""
    shown: Mapping[str, Shown] = {}
    """By key, where that differs from what `value` has."""
    delimiter: str = ""


class Header(NamedTuple):
    """How to know a table's header: one of its cells is accepted, and the usual name for that is given."""

    accepts: Callable[[str], bool]
    usual: str


class NoHeader(BadRow):
    def __init__(self, header: Header, line: int, columns: Sequence[str]) -> None:
        seen = ", ".join(f"`{name[:40]}`" for name in columns[:12])
        super().__init__(line, f"no column is named `{header.usual}` among {seen}. Rename or map one.")
        self.columns = columns


def too_long(line: int) -> BadRow:
    return BadRow(line, f"a row has more than {MAX_ROW:,} characters, which is the limit.")


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > MAX_SIZE:
        raise Refusal(f"The file holds more than {MAX_SIZE // 10**9} GB, which is the limit. Split it.")
    if unpacked > max(ANY_RATIO_UP_TO, MAX_RATIO * packed):
        raise Refusal(f"The file unpacks to more than {MAX_RATIO} times its size, which is the limit.")


def check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        nested = (item for item in level if isinstance(item, dict | list))
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
        if not level:
            return
    raise Refusal(f"the row is nested too deeply: the limit is {MAX_NESTING} levels")
