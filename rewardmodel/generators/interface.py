"""What a generator is asked, and what it gives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Request:
    """`n` replies. If the last message is the assistant's, they go on from it."""

    key: Any
    messages: Messages
    n: int = 1
    seed: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    thinking: str = ""
    truncated: bool = False
    tokens: int = 0
    refusal: str = ""
    """Why this one request cannot be answered, such as its length. There is then no text."""


class Generator(Protocol):
    def generate(
        self, requests: Iterable[Request], go_on: Callable[[], bool] = ...
    ) -> Iterator[tuple[Request, list[Reply]]]:
        """Replies as they come: in any order, and those of one request perhaps in several parts.

        Nothing more is started once `go_on` says no. While it waits, it gives empty parts now and then, so
        that the caller can be stopped.
        """
