"""What several tables share."""

import json
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, TypeVar

from django.db import models

Row = TypeVar("Row", bound=models.Model)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def choices(kind: type[StrEnum]) -> list[tuple[str, str]]:
    return [(member.value, member.value.replace("_", " ").replace("-", " ").capitalize()) for member in kind]


def index(name: str, fields: str, condition: models.Q | None = None) -> models.Index:
    """Return a covering index. Rows of text are some kilobytes each, so pages count from the index alone."""
    return models.Index(fields=fields.split(), name=name, condition=condition)


class JSONTextField(models.Field):
    """JSON kept as text, because `jsonb` reorders keys and refuses NUL and NaN."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        if value is None:
            return None
        # Unescaped, so that it can be searched; only lone surrogates have to stay escapes.
        return _ENCODER.encode(value).encode(errors="backslashreplace").decode()


def in_chunks(rows: models.QuerySet[Row], size: int = 500) -> Iterator[list[Row]]:
    """The rows in order, a chunk at a time.

    No cursor stays open in between: on SQLite one would make this connection's next write fail.
    """
    ids = list(rows.values_list("pk", flat=True))
    fetch = rows.model._base_manager.all()
    fetch.query.select_related = rows.query.select_related
    for start in range(0, len(ids), size):
        wanted = ids[start : start + size]
        found = fetch.in_bulk(wanted)
        yield [found[pk] for pk in wanted if pk in found]


def values_in_chunks(rows: models.QuerySet[Row], columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield the rows' `pk` and `columns` as plain values, several times as fast as `in_chunks`."""
    ids = list(rows.values_list("pk", flat=True))
    for start in range(0, len(ids), 500):
        wanted = ids[start : start + 500]
        found = {
            row["pk"]: row for row in rows.model._base_manager.filter(pk__in=wanted).values("pk", *columns)
        }
        yield from (found[pk] for pk in wanted if pk in found)
