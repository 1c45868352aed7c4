"""Queries that are compiled to SQL once, for the labeler's cycle, where compiling took most of the time.

`first(lambda member: Lease.objects.filter(member=member), 7)` calls the function once for each connection,
with a placeholder for each value. So the function must only pass its arguments on to the query, and must not
read the clock. A value cannot be None, for which the ORM would write other SQL.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from django.db import connections, models
from django.db.models import query as iterables
from django.db.models.base import ModelState
from django.db.models.sql import UpdateQuery

Found = TypeVar("Found")
Kept = TypeVar("Kept")


class _Placeholder(models.Expression):
    def __init__(self, index: int) -> None:
        super().__init__(models.Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class _Statement:
    """SQL with its constants written in, so that the database can keep one plan that uses partial indexes."""

    def __init__(self, compiled: tuple[str, Sequence[Any]], connection: Any) -> None:
        (sql, parameters), self._connection = compiled, connection
        self._order = [given.index for given in parameters if isinstance(given, _Placeholder)]
        quote = connection.schema_editor().quote_value
        texts = (
            "%s" if isinstance(given, _Placeholder) else re.sub("%+", "%%", quote(given))
            for given in parameters
        )
        self._sql = re.sub("%[%s]", lambda mark: next(texts) if mark[0] == "%s" else mark[0], sql)

    @contextmanager
    def executed(self, values: Sequence[Any]) -> Iterator[Any]:
        with self._connection.cursor() as cursor:
            if self._connection.vendor == "postgresql":
                from psycopg import Cursor

                # Django's own cursor sends the values within the text, which the server must then plan anew.
                cursor.cursor = Cursor(self._connection.connection)
            cursor.execute(self._sql, [values[index] for index in self._order])
            yield cursor.cursor


class _Select:
    def __init__(self, rows: models.QuerySet[Any], connection: Any) -> None:
        self._compiler: Any = rows.query.get_compiler(connection=connection)
        self._statement = _Statement(self._compiler.as_sql(), connection)
        self._converters = self._compiler.get_converters([column for column, *_ in self._compiler.select])
        self._shape = _shape(rows, self._compiler)

    def run(self, values: Sequence[Any]) -> list[Any]:
        with self._statement.executed(values) as cursor:
            rows = cursor.fetchall()
        return list(map(self._shape, self._compiler.apply_converters(rows, self._converters)))


def _shape(rows: Any, compiler: Any) -> Callable[[Sequence[Any]], Any]:
    """A function that turns the database's row into what the query yields."""
    match rows._iterable_class:
        case iterables.ModelIterable if not rows.query.annotation_select:
            return _instance(compiler.klass_info, compiler.select)
        case iterables.ValuesIterable:
            return lambda row: dict(zip(rows.query.selected, row, strict=True))
        case iterables.ValuesListIterable:
            return tuple
    raise TypeError("A prepared query gives plain models, `values` or `values_list`.")


def _instance(about: dict[str, Any], select: Sequence[Any]) -> Callable[[Sequence[Any]], Any]:
    """A function that makes a row's model, with those that `select_related` joined to it."""
    table, joined = about["model"], about.get("related_klass_infos", ())
    if any(other["reverse"] for other in joined):
        raise TypeError("A prepared query follows foreign keys only forwards.")
    places = {select[place][0].target.attname: place for place in about["select_fields"]}
    related = {other["field"].cache_name: _instance(other, select) for other in joined}
    key = places[table._meta.pk.attname]

    def instance(row: Sequence[Any]) -> Any:
        if row[key] is None:
            return None
        made, state = table.__new__(table), ModelState()
        state.adding, state.db = False, "default"
        vars(state)["fields_cache"] = {name: make(row) for name, make in related.items()}
        vars(made).update({name: row[place] for name, place in places.items()}, _state=state)
        return made

    return instance


def _once(connection: Any, key: object, make: Callable[[], Kept]) -> Kept:
    kept: dict[object, Kept] = vars(connection).setdefault("prepared_queries", {})
    if key not in kept:
        kept[key] = make()
    return kept[key]


def _given(build: Callable[..., Any], values: Sequence[Any], connection: Any) -> list[Any]:
    """The values as the database driver takes them."""
    if build.__closure__:
        raise TypeError("A prepared query cannot use outer variables, which would keep their first values.")
    if None in values:
        raise TypeError("A prepared query cannot take None, since `= NULL` matches no row.")
    return [_converted(value, connection) for value in values]


def _converted(value: Any, connection: Any) -> Any:
    if type(value) in (int, str):
        return value
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    field = _once(connection, type(value), lambda: models.Value(value).output_field)
    return field.get_db_prep_value(value, connection)


def _placeholders(count: int) -> list[_Placeholder]:
    return list(map(_Placeholder, range(count)))


def every(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> list[Found]:
    """The same as `list(build(*values))`."""
    connection = connections["default"]
    given = _given(build, values, connection)
    select = _once(
        connection, build.__code__, lambda: _Select(build(*_placeholders(len(values))), connection)
    )
    return select.run(given)


def first(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> Found | None:
    """The first row of `build(*values)`, or None. Unlike `QuerySet.first`, it adds no order and no limit."""
    return next(iter(every(build, *values)), None)


def _update(rows: models.QuerySet[Any], changes: dict[str, Any], connection: Any) -> _Statement:
    query: Any = rows.query.chain(UpdateQuery)
    query.add_update_values(changes)
    return _Statement(query.get_compiler(connection=connection).as_sql(), connection)


def update(build: Callable[..., tuple[models.QuerySet[Any], dict[str, Any]]], *values: Any) -> int:
    """The same as `rows.update(**changes)`, where `build(*values)` gives the rows and the changes."""
    connection = connections["default"]
    given = _given(build, values, connection)
    statement = _once(
        connection, build.__code__, lambda: _update(*build(*_placeholders(len(values))), connection)
    )
    with statement.executed(given) as cursor:
        return int(cursor.rowcount)


def save(row: models.Model, *names: str) -> None:
    """The same as `row.save(update_fields=names)`, for a row that is stored and locked."""
    connection, table = connections["default"], type(row)

    def prepare() -> tuple[list[Any], _Statement]:
        key, *marks = _placeholders(1 + len(names))
        statement = _update(
            table._base_manager.filter(pk=key), dict(zip(names, marks, strict=True)), connection
        )
        return [table._meta.pk, *map(table._meta.get_field, names)], statement

    fields, statement = _once(connection, (table, names), prepare)
    with statement.executed(_columns(row, fields, connection)):
        pass


def insert(row: models.Model) -> None:
    """The same as `row.save(force_insert=True)`, for a row whose foreign keys point at stored rows."""
    connection, meta = connections["default"], row._meta

    def prepare() -> tuple[list[Any], _Statement]:
        fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
        columns = ", ".join(connection.ops.quote_name(field.column) for field in fields)
        sql = (
            f"INSERT INTO {meta.db_table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))}) RETURNING id"
        )
        return fields, _Statement((sql, _placeholders(len(fields))), connection)

    fields, statement = _once(connection, meta.label, prepare)
    with statement.executed(_columns(row, fields, connection)) as cursor:
        [[key]] = cursor.fetchall()
    row.pk = key if meta.auto_field else row.pk
    row._state.adding, row._state.db = False, "default"


def _columns(row: models.Model, fields: Sequence[Any], connection: Any) -> list[Any]:
    return [field.get_db_prep_save(field.pre_save(row, row._state.adding), connection) for field in fields]
