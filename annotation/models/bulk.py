"""Writing many rows at once. The ORM takes far longer to build such a statement than to run it."""

from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from django.db import connections, models
from django.db.models.base import ModelState

from annotation.models.fields import JSONTextField, Row

# With the widest table, this stays under SQLite's limit of 32,766 values in a statement.
ROWS = 500


@cache
def _defaults(table: type[models.Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = table._meta.concrete_fields
    made_anew = [
        (field.attname, field.default) for field in fields if field.has_default() and callable(field.default)
    ]
    return {field.attname: field.get_default() for field in fields}, made_anew


def unsaved(table: type[Row], **values: Any) -> Row:
    """As `table(**values)`, without its checks and signals, which take ten times as long."""
    row, (fixed, made_anew) = table.__new__(table), _defaults(table)
    row._state = ModelState()
    vars(row).update(fixed)
    for name, default in made_anew:
        vars(row)[name] = default()
    for name, value in values.items():
        if name in fixed:
            vars(row)[name] = value
        else:
            setattr(row, name, value)
    return row


def _values(fields: Sequence[Any], related: Sequence[str] = ()) -> Callable[[models.Model], list[Any]]:
    connection = connections["default"]
    read = attrgetter(*(f"{f.name}.pk" if f.name in related else f.attname for f in fields), "pk")
    converted = [(i, f) for i, f in enumerate(fields) if isinstance(f, JSONTextField | models.DateTimeField)]

    def values(row: models.Model) -> list[Any]:
        found = list(read(row))
        for index, field in converted:
            if found[index] is not None:
                found[index] = field.get_db_prep_value(found[index], connection)
        return found

    return values


def insert(rows: Sequence[models.Model], *related: str) -> None:
    """Gives the rows their ids. `related` names the relations that were set before they had theirs."""
    if not rows:
        return
    connection, meta = connections["default"], rows[0]._meta
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    values, places = _values(fields, related), f"({', '.join(['%s'] * len(fields))})"
    columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
    with connection.cursor() as cursor:
        for start in range(0, len(rows), ROWS):
            part = rows[start : start + ROWS]
            statement = f"INSERT INTO {meta.db_table} ({columns}) VALUES {', '.join([places] * len(part))}"
            cursor.execute(f"{statement} RETURNING id", [value for row in part for value in values(row)[:-1]])
            for row, (pk,) in zip(part, sorted(cursor.fetchall()), strict=True):
                row.pk, row._state.adding = pk, False


def update(rows: Sequence[models.Model], *names: str) -> None:
    if rows:
        connection, meta = connections["default"], rows[0]._meta
        fields: list[Any] = [meta.get_field(name) for name in names]
        changes = ", ".join(f"{connection.ops.quote_name(field.column)} = %s" for field in fields)
        with connection.cursor() as cursor:
            cursor.executemany(
                f"UPDATE {meta.db_table} SET {changes} WHERE id = %s", list(map(_values(fields), rows))
            )
