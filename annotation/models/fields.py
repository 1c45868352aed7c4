"""What several tables share."""

import json
from enum import StrEnum
from typing import Any, TypeVar

from django.db import models

Row = TypeVar("Row", bound=models.Model)
_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def choices(kind: type[StrEnum]) -> list[tuple[str, str]]:
    return [(member.value, member.value.replace("_", " ").replace("-", " ").capitalize()) for member in kind]


def index(name: str, fields: str, condition: models.Q | None = None) -> models.Index:
    """Return a covering index. Rows of text are some kilobytes each, so pages count from the index alone.

    They must use `Count("*")`, since PostgreSQL would read each row for its id.
    """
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
        if value == {}:
            return "{}"
        # Unescaped, so that it can be searched; only lone surrogates have to stay escapes.
        return _ENCODER.encode(value).encode(errors="backslashreplace").decode()
