"""How often one user may call, and how much a page of a list holds."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db.models import QuerySet
from pydantic import BaseModel, Field
from rest_framework.exceptions import NotFound
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request
from rest_framework.throttling import ScopedRateThrottle

LABEL, READ, WRITE = "label", "read", "write"
PAGE, LARGEST_PAGE = 100, 1000

Row = TypeVar("Row")


class Throttle(ScopedRateThrottle):
    def allow_request(self, request: Request, view: Any) -> bool:
        view.throttle_scope = getattr(view, "rates", {}).get(request.method)
        return super().allow_request(request, view)

    def get_rate(self) -> str | None:
        return settings.RATE_LIMITS.get(self.scope or "") or None


class Paging(BaseModel, extra="forbid"):
    cursor: str | None = Field(default=None, description="From `next` or `previous`.")
    limit: int = Field(default=PAGE, ge=1, le=LARGEST_PAGE, description="Rows in a page.")


class Page(BaseModel, Generic[Row]):
    next: str | None
    previous: str | None
    results: list[Row]

    @classmethod
    def model_parametrized_name(cls, params: tuple[Any, ...]) -> str:
        return f"{params[0].__name__}Page"


class _Cursor(CursorPagination):
    ordering = "pk"

    def decode_cursor(self, request: Request) -> Any:
        cursor = super().decode_cursor(request)
        position = str((cursor and cursor.position) or 0)
        if not (position.isascii() and position.isdecimal() and len(position) < 19):
            raise NotFound(self.invalid_cursor_message)
        return cursor


def page(request: Request, asked: Paging, rows: QuerySet[Any], show: Callable[[Any], Any]) -> Page[Any]:
    """Return one page of the rows, oldest first, so that rows which are added meanwhile come at the end."""
    cursor = _Cursor()
    cursor.page_size = asked.limit
    results = list(map(show, cursor.paginate_queryset(rows, request) or ()))
    return Page(next=cursor.get_next_link(), previous=cursor.get_previous_link(), results=results)
