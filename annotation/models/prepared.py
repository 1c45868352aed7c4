"""Queries that are turned into SQL once, for the labeler's cycle, where that was most of the time.

`first(lambda member: Lease.objects.filter(member=member), 7)` calls the function once for each connection,
with a stand-in for each value. So it must not look at its arguments, and no value may be None.
"""

from collections.abc import Callable
from typing import Any, TypeVar

from django.db import connections, models

Found = TypeVar("Found")


class _StandIn(models.Expression):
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
        parameters = tuple(given[p.index] if isinstance(p, _StandIn) else p for p in self.parameters)
        compiler.as_sql = lambda: (self.sql, parameters)
        vars(rows.query)["get_compiler"] = lambda *_, **__: compiler
        return list(rows)


def every(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> list[Found]:
    assert not build.__closure__, "What the function closes over would be kept from its first call."
    connection = connections["default"]
    known = vars(connection).setdefault("prepared_queries", {})
    if build.__code__ not in known:
        known[build.__code__] = _Prepared(build(*map(_StandIn, range(len(values)))), connection)
    return known[build.__code__].run(values)


def first(build: Callable[..., models.QuerySet[Any, Found]], *values: Any) -> Found | None:
    """Unlike `QuerySet.first` it adds no order and no limit."""
    return next(iter(every(build, *values)), None)
