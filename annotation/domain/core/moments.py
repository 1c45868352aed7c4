"""Reading the database as it was at one moment, while people go on writing to it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections

Item = TypeVar("Item")

# Switching connections for each single record would slow an export by a sixth.
BLOCK = 100


class Moment:
    """A read-only transaction with snapshot isolation. It sees what was stored before its first query."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Send this thread's queries to the moment, until the block ends."""
        live = connections[DEFAULT_DB_ALIAS]
        connections[DEFAULT_DB_ALIAS] = self._connection
        try:
            yield
        finally:
            connections[DEFAULT_DB_ALIAS] = live

    def stream(self, items: Iterator[Item]) -> Iterator[Item]:
        """Compute the items of a lazy iterator at the moment. Between items the caller is free to write."""
        while True:
            with self.reading():
                block = list(islice(items, BLOCK))
            if not block:
                return
            yield from block


@contextmanager
def one_moment() -> Iterator[Moment]:
    """Open a moment on a second connection, so that a job can still report its progress on the first."""
    live = connections[DEFAULT_DB_ALIAS]
    if live.in_atomic_block:
        # Another connection would not see what the caller's own transaction has written.
        yield Moment(live)
        return
    # Not `atomic`, which on SQLite would take the write lock from the labelers.
    begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if live.vendor == "postgresql" else "BEGIN"
    with closing(live.copy()) as second:
        with second.cursor() as cursor:
            cursor.execute(begin)
        yield Moment(second)
