"""Filling an empty installation from a backup, on either database and in any later release."""

import json
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from annotation.domain.core import storage
from annotation.domain.runtime.backups import layout
from annotation.models import Project, User
from annotation.models.fields import JSONTextField
from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.core.progress import Progress

CHUNK = 500
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, OSError)


def restore(path: Path, progress: Progress) -> dict[str, Any]:
    _require_empty()
    if not path.is_file():
        raise Refusal(f"There is no file {path}.")
    progress.advance("Checking the backup")
    manifest = _checked(path)
    with ZipFile(path) as archive:
        # First, so that no row ever names a file that is not there.
        for done, name in enumerate(manifest.files):
            progress.advance("Restoring the files", done, len(manifest.files))
            _restore_file(archive, name)
        MigrationExecutor(connection).migrate(list(manifest.migrations))
        try:
            rows = _restore_tables(archive, manifest, progress)
        finally:
            progress.advance("Bringing the tables up to date")
            executor = MigrationExecutor(connection)
            executor.migrate(executor.loader.graph.leaf_nodes())
    return {
        "made_at": manifest.made_at,
        "rows": rows,
        "files": len(manifest.files),
        "missing": manifest.missing,
    }


def _require_empty() -> None:
    if Project.objects.exists() or User.objects.exists():
        raise Refusal(
            "This installation already has projects or users, and a restore overwrites nothing. "
            "Point STEPMARK_HOME, and any DATABASE_URL, at an empty one."
        )


def _checked(path: Path) -> layout.Manifest:
    later = Refusal(f"{path} was made by a later release of Stepmark. Upgrade to restore it.")
    try:
        with ZipFile(path) as archive:
            stated = json.loads(archive.read(layout.MANIFEST))
            if (
                isinstance(stated, dict)
                and isinstance(made := stated.get("format"), int)
                and made > layout.FORMAT
            ):
                raise later
            manifest = layout.Manifest.model_validate(stated)
            for entry in (*map(layout.table_entry, manifest.tables), *map(layout.file_entry, manifest.files)):
                archive.getinfo(entry)
            if entry := archive.testzip() or "":
                raise BadZipFile(f"{entry} fails its checksum")
    except DAMAGE as error:
        cause = str(error).partition("\n")[0].strip('"')
        raise Refusal(
            f"{path} is damaged, or is no Stepmark backup: {cause}. Nothing was restored."
        ) from None
    if not set(manifest.migrations) <= MigrationLoader(None).graph.nodes.keys():
        raise later
    return manifest


def _restore_file(archive: ZipFile, name: str) -> None:
    entry = archive.getinfo(layout.file_entry(name))
    if default_storage.exists(name):
        # The bucket is the one that was backed up, or an earlier restore was cut short.
        if default_storage.size(name) == entry.file_size:
            return
        storage.delete(name)
    with archive.open(entry) as file:
        default_storage.save(name, File(file))


@transaction.atomic
def _restore_tables(archive: ZipFile, manifest: layout.Manifest, progress: Progress) -> int:
    tables = layout.tables(MigrationLoader(None).project_state(list(manifest.migrations)).apps)
    total, done = sum(table.rows for table in manifest.tables.values()), 0
    with connection.cursor() as cursor:
        for name, stated in manifest.tables.items():
            fields = [tables[name]._meta.get_field(column) for column in stated.columns]
            columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
            statement = f"INSERT INTO {name} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
            rows = _rows(archive, name, list(map(_converter, fields)))
            for chunk in batched(rows, CHUNK):
                cursor.executemany(statement, chunk)
                progress.advance("Restoring the tables", done := done + len(chunk), total)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)
    if done != total:
        raise Refusal(f"The backup should hold {total:,} rows, but holds {done:,}. Nothing was restored.")
    return done


def _converter(field: Any) -> Callable[[Any], Any]:
    if isinstance(field, JSONTextField):
        return lambda text: text
    database = transaction.get_connection()
    return lambda value: field.get_db_prep_save(field.to_python(value), database)


def _rows(archive: ZipFile, table: str, converters: list[Callable[[Any], Any]]) -> Iterator[list[Any]]:
    with archive.open(layout.table_entry(table)) as lines:
        for line in lines:
            yield [convert(value) for convert, value in zip(converters, json.loads(line), strict=True)]
