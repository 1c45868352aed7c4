"""Cutting a stream into lists of one size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items, and then the rest. Python 3.11 has no `itertools.batched`."""
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk
