"""A file as bytes or as UTF-8 text, packed or not."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from rewardmodel.core.errors import BadRow, Refusal
from rewardmodel.formats.containers.rows import MAX_ROW, too_long

_UNDECODED = re.compile("[\udc80-\udcff]")


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow  # 100 MB that few files need

    return io.BufferedReader(pyarrow.CompressedInputStream(file, "zstd"))


# Each packing's first bytes, and how to open it.
_PACKINGS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _open_zstd),
}


@dataclass(frozen=True)
class Source:
    """A file on disk or in an archive.

    Attributes:
        size: In bytes, as it is stored.
        found: Whether it lay in a folder or an archive, as against being named by the user.
        scratch: Where a copy may go. None is the system's temporary folder.
    """

    name: str
    size: int
    open: Callable[[], Any]
    found: bool = False
    scratch: Path | None = None

    @cached_property
    def packing(self) -> str:
        with self.open() as file:
            start = file.read(10)
        return next((name for name, (magic, _) in _PACKINGS.items() if re.match(magic, start)), "")

    @contextmanager
    def binary(self) -> Iterator[Any]:
        with self.open() as stored, _PACKINGS[self.packing][1](stored) if self.packing else stored as file:
            yield file

    @contextmanager
    def seekable(self) -> Iterator[Any]:
        """For readers that jump about, which is slow or impossible in a packed file."""
        with self.binary() as file:
            if isinstance(getattr(file, "raw", None), io.FileIO):
                yield file
                return
            with TemporaryFile(dir=self.scratch) as copy:
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                yield copy

    def start(self) -> bytes:
        with self.binary() as file:
            return bytes(file.read(512))

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        # Escaping what is not UTF-8 lets `require_utf_8` name its line.
        with self.binary() as file, io.TextIOWrapper(file, "utf-8-sig", "surrogateescape") as text:
            yield text

    def lines(self) -> Iterator[str]:
        with self.text() as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW + 1), ""), start=1):
                if len(line) > MAX_ROW:
                    raise too_long(number)
                require_utf_8(line, number)
                # Files that were joined keep their marks.
                yield line.removeprefix("\ufeff")

    def unpacked_sizes(self) -> Iterator[int]:
        """The size of each block of the content, so that the caller can stop at a limit."""
        if not self.packing:
            yield self.size
            return
        try:
            with self.binary() as file:
                yield from map(len, iter(lambda: file.read(2**24), b""))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise Refusal(f"The {self.packing} file is damaged: {error}.") from None


def require_utf_8(text: str, first_line: int) -> None:
    if not text.isascii() and (found := _UNDECODED.search(text)):
        line = first_line + text.count("\n", 0, found.start())
        raise BadRow(line, "this is not UTF-8 text. Save the file as UTF-8.")
