"""The data files among some files, folders, and tar or zip archives."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers import columnar
from rewardmodel.formats.containers.rows import check_unpacked
from rewardmodel.formats.containers.text import Source

ZIP = b"PK\x03\x04"
MAX_FILES = 10_000
# Several uploads are stored as an archive, and each of them may be one.
MAX_DEPTH = 2
_DATA_NAME = re.compile(r"\.(jsonl?|ndjson|[ct]sv|xlsx?|parquet|arrow|feather|zip|tar|tgz)(\.\w+)?\Z", re.I)
_HIDDEN = re.compile(r"(\A|/)(\.[^./]|__MACOSX/|~\$)")
# RuntimeError is how zipfile asks for a password, or for a method that it lacks.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


@dataclass
class Listing:
    sources: list[Source] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """The names of files that hold no rows, such as a README."""


@contextmanager
def opened(paths: Sequence[Path], scratch: Path | None = None) -> Iterator[Listing]:
    """List the files in order, each once, and check their sizes. They can be read within the block."""
    with ExitStack() as archives:
        listing, seen = Listing(), set()
        try:
            for path, name, found in _files(paths):
                if path.resolve() not in seen:
                    seen.add(path.resolve())
                    source = Source(name, path.stat().st_size, partial(path.open, "rb"), found, scratch)
                    _Unpacker(listing, archives, source.size).add(source, named=len(paths) > 1)
        except OSError as error:
            if error.filename is None:
                raise
            raise Refusal(f"Cannot read {error.filename}: {error.strerror}.") from None
        if not listing.sources:
            raise Refusal("The folder or archive has no JSON Lines, JSON, CSV, xlsx, Parquet or Arrow file.")
        yield listing


@contextmanager
def naming(source: Source, wanted: bool = True) -> Iterator[None]:
    """Say of a refusal which file it is about."""
    try:
        yield
    except Refusal as refusal:
        if wanted:
            refusal.args = (f"{source.name}: {refusal}",)
        raise


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, str, bool]]:
    alike = len({path.name for path in paths}) < len(paths)
    for path in paths:
        if path.is_dir():
            inside = {file.relative_to(path).as_posix(): file for file in path.rglob("*") if file.is_file()}
            yield from ((inside[name], name, True) for name in _in_order(inside))
        else:
            yield path, str(path) if alike else path.name, False


def _in_order(names: Iterable[str]) -> list[str]:
    """Without hidden files, and with shard 2 before shard 10."""
    shown = [name for name in names if not _HIDDEN.search(name)]
    if len(shown) > MAX_FILES:
        raise Refusal(f"There are more than {MAX_FILES:,} files, which is the limit.")
    return sorted(shown, key=lambda name: re.sub(r"\d+", lambda number: number[0].zfill(20), name))


@dataclass
class _Unpacker:
    """Lists what one file on disk holds. All of that counts towards the file's limit."""

    listing: Listing
    archives: ExitStack
    packed: int
    unpacked: int = 0

    def add(self, source: Source, depth: int = 0, named: bool = False) -> None:
        with naming(source, named or source.found):
            before = self.unpacked
            if source.found and not source.packing and not _holds_rows(source):
                self.listing.left_out.append(source.name)
                return
            for size in source.unpacked_sizes():
                self.unpacked += size
                check_unpacked(self.unpacked, self.packed)
            if source.found and not _holds_rows(source):
                self.listing.left_out.append(source.name)
                return
            try:
                members = self._members(source)
                if members is None:
                    self.listing.sources.append(source)
                    return
                if depth == MAX_DEPTH:
                    raise Refusal("Archives lie within archives here. Unpack them first.")
                self.unpacked = before
                for name in _in_order(members):
                    self.add(members[name], depth + 1)
            except _DAMAGE as error:
                raise Refusal(f"The archive cannot be unpacked: {error}.") from None

    def _members(self, source: Source) -> dict[str, Source] | None:
        """An archive's files, or None for any other file. Nothing is written under a member's name."""
        start, keep = source.start(), self.archives.enter_context
        found: list[tuple[str, int, Callable[[], Any]]]
        if start[257:263] in (b"ustar\0", b"ustar "):
            tar = keep(tarfile.TarFile(fileobj=keep(source.seekable())))
            found = [(m.name, m.size, partial(tar.extractfile, m)) for m in tar if m.isfile()]
        elif start.startswith(ZIP) and not _is_a_document(source):
            archive = keep(zipfile.ZipFile(keep(source.seekable())))
            files = [m for m in archive.infolist() if not m.is_dir()]
            check_unpacked(self.unpacked + sum(m.file_size for m in files), self.packed)
            for member in files:
                # This checks its sum now, while a fault can still be put down to the archive.
                with archive.open(member) as content:
                    content.seek(member.file_size)
            found = [(m.filename, m.file_size, partial(archive.open, m)) for m in files]
        else:
            return None
        return {
            name: Source(str(PurePath(name)), size, open, True, source.scratch) for name, size, open in found
        }


def _holds_rows(source: Source) -> bool:
    return bool(_DATA_NAME.search(source.name)) or source.start().startswith((b'{"', *columnar.MAGIC))


def _is_a_document(source: Source) -> bool:
    """Spreadsheets are zip archives too. A damaged one is left to their reader, which says so."""
    with source.seekable() as file:
        if not zipfile.is_zipfile(file):
            return True
        with zipfile.ZipFile(file) as archive:
            return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
