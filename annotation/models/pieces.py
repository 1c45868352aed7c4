"""Reaching many rows by their ids, when a statement holds only so many values."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import QuerySet

from annotation.models.fields import Row

SIZE = 500


def with_ids(table: type[Row], ids: Iterable[Any], field: str = "pk") -> Iterator[QuerySet[Row]]:
    """The rows whose `field` is one of `ids`, a piece at a time."""
    ordered = sorted(ids)
    for start in range(0, len(ordered), SIZE):
        yield table._base_manager.filter(**{f"{field}__in": ordered[start : start + SIZE]})
