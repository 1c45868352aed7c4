"""Writing many rows at once. The ORM takes far longer to build such a statement than to run it.

What is stored is what `bulk_create` and `bulk_update` would store. Where this module cannot promise that, it
raises TypeError before it writes anything.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from django.db import connections, models, transaction
from django.db.models.base import ModelState

from annotation.models.fields import Row
from rewardmodel.core.iterables import batched

# SQLite inserts this many rows in one statement for little more than the cost of their values.
ROWS = 50
# Both drivers take these fields' values as they are. A subclass may convert its own, so only these count.
_UNCONVERTED = {
    models.BigAutoField,
    models.BigIntegerField,
    models.BooleanField,
    models.CharField,
    models.FloatField,
    models.IntegerField,
    models.PositiveIntegerField,
    models.TextField,
}


@cache
def _defaults(table: type[models.Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    """Each column's default, and the functions of those defaults that are made anew for each row."""
    fields = table._meta.concrete_fields
    factories = [
        (field.attname, field.default) for field in fields if field.has_default() and callable(field.default)
    ]
    return {field.attname: field.get_default() for field in fields}, factories


@cache
def _column(table: type[models.Model], name: str) -> Any:
    for field in table._meta.concrete_fields:
        if field.name == name:
            return field
    raise TypeError(f"{table.__name__} has no column `{name}`.")


def unsaved(table: type[Row], **values: Any) -> Row:
    """As `table(**values)`, without its signals and most of its checks, which take ten times as long."""
    row, (defaults, factories) = table.__new__(table), _defaults(table)
    row._state = ModelState()
    state = vars(row)
    state.update(defaults)
    for name, factory in factories:
        if name not in values:
            state[name] = factory()
    for name in values.keys() - defaults.keys():
        field, other = _column(table, name), values.pop(name)
        if other is not None and not isinstance(other, field.related_model):
            raise TypeError(f"{field} cannot point at {other!r}.")
        state[field.attname] = other and other.pk
        field.set_cached_value(row, other)
    state.update(values)
    return row


def _table(rows: Sequence[models.Model], *, stored: bool) -> type[models.Model]:
    table = type(rows[0])
    if any(type(row) is not table for row in rows):
        raise TypeError("The rows are not all of one table.")
    if any(row._state.adding == stored for row in rows):
        raise TypeError(f"A row of {table.__name__} is {'not yet' if stored else 'already'} stored.")
    return table


def _require_supported(field: Any) -> None:
    if field.generated or (field.has_db_default() and not field.has_default()):
        raise TypeError(f"The database fills in {field}, so use the ORM to write it.")
    # A file field, for one, writes to storage in `pre_save`. That of a date only reads the clock.
    if type(field).pre_save is not models.Field.pre_save and not isinstance(field, models.DateField):
        raise TypeError(f"Saving {field} does more than write a column, so use the ORM to write it.")


def _reader(fields: Sequence[Any], related: Sequence[Any] = ()) -> Callable[[models.Model], list[Any]]:
    """A function that gives a row's values for two or more `fields`, as the database driver takes them."""
    connection = connections["default"]
    for field in fields:
        _require_supported(field)
    read = attrgetter(*(f"{field.name}.pk" if field in related else field.attname for field in fields))
    converted = [
        (index, field)
        for index, field in enumerate(fields)
        if type(field.target_field if field.is_relation else field) not in _UNCONVERTED
    ]

    def values(row: models.Model) -> list[Any]:
        found = list(read(row))
        for index, field in converted:
            if found[index] is not None:
                found[index] = field.get_db_prep_value(found[index], connection)
        return found

    return values


def insert(rows: Sequence[models.Model], *related: str) -> None:
    """Store new rows and set their ids. `related` names foreign keys whose rows had no id when assigned."""
    if not rows:
        return
    connection, table = connections["default"], _table(rows, stored=False)
    meta: Any = table._meta
    if not meta.auto_field or any(row.pk is not None for row in rows):
        raise TypeError(f"These rows of {table.__name__} bring their own ids, so use the ORM to insert them.")
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    values = _reader(fields, [_column(table, name) for name in related])
    for field in fields:
        if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False):
            for row in rows:
                field.pre_save(row, add=True)
    columns = [connection.ops.quote_name(field.column) for field in fields]
    write = _copy if connection.vendor == "postgresql" else _insert_each
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        ids = write(cursor, meta.db_table, columns, list(map(values, rows)))
    for row, pk in zip(rows, ids, strict=True):
        setattr(row, meta.pk.attname, pk)
        row._state.adding = False


def _insert_each(cursor: Any, table: str, columns: list[str], rows: list[list[Any]]) -> Sequence[int]:
    """Insert rows on SQLite, which has one writer at a time and so numbers them without a gap."""
    row = f"({', '.join(['%s'] * len(columns))})"
    for size, alike in groupby(batched(rows, ROWS), len):
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join([row] * size)}"
        cursor.executemany(statement, [list(chain.from_iterable(group)) for group in alike])
    [last] = cursor.execute("SELECT last_insert_rowid()").fetchone()
    return range(last - len(rows) + 1, last + 1)


def _copy(cursor: Any, table: str, columns: list[str], rows: list[list[Any]]) -> Sequence[int]:
    """Insert rows on PostgreSQL. COPY returns no ids, so they are drawn first."""
    draw = "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)"
    cursor.execute(draw, [table, len(rows)])
    ids = sorted(pk for [pk] in cursor.fetchall())
    statement = f"COPY {table} (id, {', '.join(columns)}) FROM STDIN"
    with cursor.db.wrap_database_errors, cursor.copy(statement) as copy:
        for pk, row in zip(ids, rows, strict=True):
            copy.write_row((pk, *row))
    return ids


def update(rows: Sequence[models.Model], *names: str) -> None:
    """Write the named fields of rows that are already stored."""
    if not rows:
        return
    connection, table = connections["default"], _table(rows, stored=True)
    fields = [_column(table, name) for name in names]
    values = _reader([*fields, table._meta.pk])
    changes = ", ".join(f"{connection.ops.quote_name(field.column)} = %s" for field in fields)
    with connection.cursor() as cursor:
        cursor.executemany(
            f"UPDATE {table._meta.db_table} SET {changes} WHERE id = %s", list(map(values, rows))
        )
