"""Taking a backup while people work."""

import json
import shutil
from collections.abc import Iterator
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from django.apps import apps
from django.core.files.storage import default_storage
from django.db import models
from django.db.migrations.loader import MigrationLoader
from django.db.models.functions import Cast
from django.utils import timezone

from annotation.domain.core import audit, project_files, projects
from annotation.domain.core.moments import one_moment
from annotation.domain.runtime.backups import layout
from annotation.models import ModelVersion, Project
from annotation.models.fields import JSONTextField
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress

CHUNK = 1000


def write(file: IO[bytes], progress: Progress, allow_missing: bool = False) -> dict[str, Any]:
    for project in projects.existing():
        audit.record(project, None, audit.Kind.EXPORT, "Took a backup of the installation.")
    leaves = MigrationLoader(None).graph.leaf_nodes()
    manifest = layout.Manifest(
        format=layout.FORMAT,
        made_at=timezone.now().isoformat(timespec="seconds"),
        migrations=[leaf for leaf in leaves if leaf[0] in layout.APPS],
    )
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        with one_moment() as moment, moment.reading():
            _write_tables(archive, manifest, progress)
            names = sorted(_stored_files())
        # A stored file never changes, so these need not be read at that moment.
        for done, name in enumerate(names):
            progress.advance("Copying the files", done, len(names))
            if _write_file(archive, name):
                manifest.files.append(name)
            # An upload is deleted once it is imported, so a missing one is no loss.
            elif not name.startswith("uploads/"):
                manifest.missing.append(name)
        if set(manifest.missing) - _stored_files():
            raise Refusal("A project or a model was deleted while the backup was being taken. Take it again.")
        if manifest.missing and not allow_missing:
            raise Refusal(
                f"The storage lacks {manifest.missing[0]}, and {len(manifest.missing) - 1:,} more. Check "
                "STEPMARK_HOME and STEPMARK_STORAGE_URL, or save the rest with --allow-missing."
            )
        archive.writestr(layout.MANIFEST, manifest.model_dump_json(indent=1))
    rows = sum(table.rows for table in manifest.tables.values())
    return {"rows": rows, "files": len(manifest.files), "missing": manifest.missing}


def _write_tables(archive: ZipFile, manifest: layout.Manifest, progress: Progress) -> None:
    tables = layout.tables(apps)
    total, done = sum(table._base_manager.count() for table in tables.values()), 0
    for name, table in tables.items():
        columns = [field.attname for field in table._meta.concrete_fields]
        stated = manifest.tables[name] = layout.Table(columns=columns, rows=0)
        with archive.open(layout.table_entry(name), "w", force_zip64=True) as entry:
            for chunk in _chunks(table):
                entry.write("".join(json.dumps(row, default=str) + "\n" for row in chunk).encode())
                stated.rows += len(chunk)
                progress.advance("Copying the tables", done := done + len(chunk), total)


def _chunks(table: Any) -> Iterator[list[tuple[Any, ...]]]:
    # JSON that is kept as text stays text, to the byte.
    columns = [
        Cast(field.attname, models.TextField()) if isinstance(field, JSONTextField) else field.attname
        for field in table._meta.concrete_fields
    ]
    key = table._meta.concrete_fields.index(table._meta.pk)
    rest = rows = table._base_manager.order_by("pk").values_list(*columns)
    while chunk := list(rest[:CHUNK]):
        yield chunk
        rest = rows.filter(pk__gt=chunk[-1][key])


def _stored_files() -> set[str]:
    """The files that rows name, but for those of a project that is being deleted and may have lost some."""
    leaving = list(Project.objects.exclude(deletion=None))
    folders = tuple(f"{folder}/{project.pk}/" for project in leaving for folder in project_files.FOLDERS)
    names = {name for name in _named_files() if not name.startswith(folders)}
    return names.difference(*map(project_files.stored, leaving))


def _named_files() -> Iterator[str]:
    for table in layout.tables(apps).values():
        for field in table._meta.concrete_fields:
            if isinstance(field, models.FileField):
                yield from filter(None, table._base_manager.values_list(field.name, flat=True))
    for folder, files in ModelVersion.objects.values_list("folder", "files"):
        yield from (f"{folder}/{name}" for name in files)


def _write_file(archive: ZipFile, name: str) -> bool:
    try:
        stored = default_storage.open(name)
    except FileNotFoundError:
        return False
    about = ZipInfo(layout.file_entry(name))
    about.compress_type = ZIP_STORED if name.endswith((".safetensors", ".zip")) else ZIP_DEFLATED
    with stored, archive.open(about, "w", force_zip64=True) as entry:
        shutil.copyfileobj(stored, entry)
    return True
