"""What a generator is asked, and what it gives."""

from collections.abc import Iterable, Iterator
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


class Generator(Protocol):
    def generate(self, requests: Iterable[Request]) -> Iterator[tuple[Request, list[Reply]]]:
        """Replies as they come: in any order, and those of one request perhaps in several parts.

        Requests are drawn only as there is room for them, so the caller can stop at a budget. While it waits,
        it gives empty parts now and then, so the caller can also be stopped.
        """
