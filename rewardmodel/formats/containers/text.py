"""A file as UTF-8 text, packed with gzip or not."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.formats.containers.rows import MAX_ROW, check_unpacked, too_long

_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Source:
    path: Path
    packed: bool = False

    def binary(self) -> Any:
        return gzip.open(self.path) if self.packed else self.path.open("rb")

    def text(self) -> IO[str]:
        # Escaping what is not UTF-8 lets `require_utf_8` name its line.
        return io.TextIOWrapper(self.binary(), "utf-8-sig", "surrogateescape")

    def lines(self) -> Iterator[str]:
        with self.text() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), start=1):
                if len(line) > MAX_ROW:
                    raise too_long(number)
                require_utf_8(line, number)
                # Files that were joined keep their marks.
                yield line.removeprefix("\ufeff")

    def check_size(self) -> None:
        size = self.path.stat().st_size
        check_unpacked(size, size)
        if self.packed:
            try:
                with self.binary() as file:
                    while file.read(2**24):
                        check_unpacked(file.tell(), size)
            except (OSError, EOFError, zlib.error) as error:
                raise Refusal(f"The gzip file is damaged: {error}.") from None


def require_utf_8(text: str, first_line: int) -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise BadRow(line, "this is not UTF-8 text. Save the file as UTF-8.")
