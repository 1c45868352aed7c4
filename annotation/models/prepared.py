"""Queries that are compiled to SQL once, for the labeler's cycle, where compiling took most of the time.

`first(lambda member: Lease.objects.filter(member=member), 7)` calls the function once for each connection,
with a placeholder for each value. So the function must only pass its arguments on to the query, and must not
read the clock. A value cannot be None, for which the ORM would write other SQL.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import connections, models

Found = TypeVar("Found")


class _Placeholder(models.Expression):
    def __init__(self, index: int) -> None:
        super().__init__(models.Field())
        self.index = index

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


class _Prepared:
    def __init__(self, rows: models.QuerySet[Any], connection: Any) -> None:
        self.rows = rows
        self.compiler: Any = rows.query.get_compiler(connection=connection)
        self.sql, self.parameters = self.compiler.as_sql()
        converters = self.compiler.get_converters([column for column, *_ in self.compiler.select])
        self.compiler.get_converters = lambda columns: converters

    def run(self, values: tuple[Any, ...]) -> list[Any]:
        compiler, rows = self.compiler, self.rows.all()
        given = [models.Value(value).as_sql(compiler, compiler.connection)[1][0] for value in values]
        parameters = tuple(given[p.index] if isinstance(p, _Placeholder) else p for p in self.parameters)
        compiler.as_sql = lambda: (self.sql, parameters)
        vars(rows.query)["get_compiler"] = lambda *_, **__: compiler
        return list(rows)


def every(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> list[Found]:
    """The same as `list(build(*values))`."""
    if build.__closure__:
        raise TypeError("A prepared query cannot use outer variables, which would keep their first values.")
    if None in values:
        raise TypeError("A prepared query cannot take None, since `= NULL` matches no row.")
    connection = connections["default"]
    compiled = vars(connection).setdefault("prepared_queries", {})
    if build.__code__ not in compiled:
        compiled[build.__code__] = _Prepared(build(*map(_Placeholder, range(len(values)))), connection)
    return compiled[build.__code__].run(values)


def first(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> Found | None:
    """The first row of `build(*values)`, or None. Unlike `QuerySet.first`, it adds no order and no limit."""
    return next(iter(every(build, *values)), None)
