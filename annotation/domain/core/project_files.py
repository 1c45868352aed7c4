"""Which files are a project's: those that its rows name, and all in the folders that carry its id."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage

from annotation.domain.core import project_tables, storage
from annotation.models import Project

# In the storage, each holds a folder for each project. A killed job may leave files there that no row names.
FOLDERS = ("models", "snapshots")


def stored_under(folder: str) -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (f"{folder}/{name}" for name in files)
    for name in folders:
        yield from stored_under(f"{folder}/{name}")


def stored(project: Project) -> set[str]:
    named = {name for table in project_tables.tables() for name in project_tables.named_files(project, table)}
    return named | {name for folder in FOLDERS for name in stored_under(f"{folder}/{project.pk}")}


def size(name: str) -> int:
    """The bytes of a stored file, or 0 for one that is gone."""
    try:
        return default_storage.size(name)
    except FileNotFoundError:
        return 0


def caches(project_id: int) -> Path:
    """This machine's cached features and checkpoints of a project."""
    return settings.HOME / "workspace" / str(project_id)


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)


def delete_folder(folder: str) -> None:
    for name in list(stored_under(folder)):
        storage.delete(name)
    _remove(settings.MEDIA_ROOT / folder)


def delete_local_folders(project_id: int) -> None:
    """Delete a project's folders on this machine, which with a bucket hold only copies."""
    for folder in (caches(project_id), *(settings.MEDIA_ROOT / name / str(project_id) for name in FOLDERS)):
        _remove(folder)
