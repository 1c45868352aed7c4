"""Reaching many rows a chunk at a time, since a statement holds only so many values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.db.models import QuerySet

from annotation.models.fields import Row
from rewardmodel.core.iterables import batched

CHUNK = 500


def id_chunks(rows: QuerySet[Any], size: int = CHUNK) -> Iterator[list[Any]]:
    """The rows' ids in order, all read at once.

    No cursor stays open in between: on SQLite one would make this connection's next write fail.
    """
    return batched(list(rows.values_list("pk", flat=True)), size)


def in_chunks(rows: QuerySet[Row], size: int = CHUNK) -> Iterator[list[Row]]:
    """The rows in order, a chunk at a time. The caller may write in between."""
    fetch = rows.model._base_manager.all()
    fetch.query.select_related = rows.query.select_related
    for wanted in id_chunks(rows, size):
        found = fetch.in_bulk(wanted)
        yield [found[pk] for pk in wanted if pk in found]


def values_in_chunks(rows: QuerySet[Row], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the rows' `pk` and `columns` as plain values, several times as fast as `in_chunks`."""
    for wanted in id_chunks(rows):
        found = {
            row["pk"]: row for row in rows.model._base_manager.filter(pk__in=wanted).values("pk", *columns)
        }
        yield from (found[pk] for pk in wanted if pk in found)


def with_ids(table: type[Row], ids: Iterable[Any], field: str = "pk") -> Iterator[QuerySet[Row]]:
    """The rows whose `field` is one of `ids`, as one query for each chunk of those."""
    for chunk in batched(sorted(ids), CHUNK):
        yield table._base_manager.filter(**{f"{field}__in": chunk})
