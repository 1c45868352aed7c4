"""The interface that every generator implements, whether it is a server or a local model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Request:
    """A prompt to sample `n` replies for. A last message from the assistant is a prefill, to be continued."""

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
    prompt_tokens: int = 0
    """Of the whole request. Only its first reply carries them."""


class Generator(Protocol):
    def generate(
        self, requests: Iterable[Request], should_continue: Callable[[], bool] = ...
    ) -> Iterator[tuple[Request, list[Reply]]]:
        """Yield each request with its replies as they finish, in any order and perhaps in several parts.

        No request is started once `should_continue` returns False. During a long wait it yields empty parts,
        so that the caller has a chance to cancel.
        """
