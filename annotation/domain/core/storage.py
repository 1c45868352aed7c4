"""Stored files. They lie in MEDIA_ROOT, or in a bucket of which each machine keeps copies there.

A name is random or a hash, and its content never changes, so a copy is never stale.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

from annotation.domain.core.errors import Conflict


class SyncedDisk(FileSystemStorage):
    """Syncs each file to disk, so that after a power failure no row names a file that is lost."""

    def _save(self, name: str, content: File) -> str:
        name = super()._save(name, content)  # type: ignore[misc]
        _sync(Path(self.path(name)), Path(self.path(name)).parent)
        return name


def _sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def in_a_bucket() -> bool:
    return not isinstance(default_storage, FileSystemStorage)


def sha256(file: IO[bytes]) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def opened(name: str, what: object) -> File:
    try:
        return default_storage.open(name)
    except FileNotFoundError:
        raise _missing(name, what) from None


def _missing(name: str, what: object) -> Conflict:
    return Conflict(f"A file of {what} is missing from the server: {name}.")


@contextmanager
def _draft(name: str, prefix: str = "copy-") -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `name` only if the block ends well."""
    path = settings.MEDIA_ROOT / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", prefix, dir=path.parent) as folder:
        yield Path(folder, "draft")
        try:
            Path(folder, "draft").rename(path)
        except OSError:
            # Another job may have fetched the same meanwhile.
            if not path.exists():
                raise
    _sync(path.parent)


def _copy(name: str, to: Path, what: object) -> str:
    with opened(name, what) as stored, to.open("w+b") as copy:
        shutil.copyfileobj(stored, copy)
        return sha256(copy)


def fetched(name: str, what: object) -> Path:
    if not (path := settings.MEDIA_ROOT / name).exists():
        with _draft(name) as draft:
            _copy(name, draft, what)
    return path


def fetched_folder(name: str, checksums: Mapping[str, str], what: object) -> Path:
    if not (path := settings.MEDIA_ROOT / name).exists():
        with _draft(name) as draft:
            draft.mkdir()
            for file, checksum in checksums.items():
                (draft / file).parent.mkdir(parents=True, exist_ok=True)
                if _copy(f"{name}/{file}", draft / file, what) != checksum:
                    raise Conflict(
                        f"A file of {what} is damaged: {name}/{file}. Bring it back from a backup."
                    )
            _sync(*draft.rglob("*"))
    for file in checksums:
        if not (path / file).exists():
            raise _missing(f"{name}/{file}", what)
    return path


@contextmanager
def new_folder(name: str, checksums: dict[str, str]) -> Iterator[Path]:
    """Yield an empty folder. After the block all that is in it is stored, and listed in `checksums`.

    Only one at a time may be made in the same parent folder, as this removes what a killed job left.
    """
    for leftover in (settings.MEDIA_ROOT / name).parent.glob("new-*.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    with _draft(name, "new-") as draft:
        draft.mkdir()
        yield draft
        # A tokenizer with several chat templates saves them in a subfolder.
        for path in sorted(filter(Path.is_file, draft.rglob("*"))):
            inside = path.relative_to(draft).as_posix()
            with path.open("rb") as file:
                checksums[inside] = sha256(file)
                if in_a_bucket():
                    default_storage.save(f"{name}/{inside}", File(file))
        _sync(*draft.rglob("*"), draft)


def delete(name: str) -> None:
    default_storage.delete(name)
    (settings.MEDIA_ROOT / name).unlink(missing_ok=True)
