"""Paths into a row, such as `doc.problem`, `resps[0][0]` or `choices[*].message.content`."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from rewardmodel.formats.literals import parsed

EACH = "*"
MAX_DEPTH = 7


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """A key or a path, whatever its case and spacing. The minus of `[-1]` stays."""
    return re.sub(r"(?:\s|(?<!\[)-)+", "_", name.strip()).casefold()


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^.\[\]]+", key_of(path).replace("[]", f"[{EACH}]")))


def find(row: Any, path: str) -> Any:
    """The value at a path, or None."""
    return _find(row, steps(path))


def _find(value: Any, route: Sequence[str]) -> Any:
    if not route:
        return value
    value, step = parsed(value), route[0]
    if isinstance(value, dict):
        return next(
            (_find(inner, route[1:]) for key, inner in value.items() if key_of(str(key)) == step), None
        )
    if not isinstance(value, list):
        return None
    if re.fullmatch(r"-?\d{1,9}", step):
        return _find(value[int(step)], route[1:]) if -len(value) <= int(step) < len(value) else None
    found = [_find(item, route[1:] if step == EACH else route) for item in value]
    return found if any(item is not None for item in found) else None


def without(value: Any, route: Sequence[str]) -> Any:
    """A copy of the value with None at the end of the route."""
    if not route:
        return None
    step, rest = route[0], route[1:]
    if isinstance(value, dict):
        return {key: without(v, rest) if key_of(str(key)) == step else v for key, v in value.items()}
    if isinstance(value, list):
        return [without(item, rest) if step in (EACH, str(i)) else item for i, item in enumerate(value)]
    return value


def leaves(value: Any, path: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each path below `path` that leads to a value or to a list of values, with an example of it."""
    if depth > MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            if len(steps(str(key))) == 1:
                yield from leaves(inner, f"{path}.{key}", depth + 1)
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        if isinstance(value[0], dict) and "role" in value[0]:
            # The turns of a chat differ in kind, so each is offered by itself.
            for index in sorted({*range(min(2, len(value))), len(value) - 1}):
                yield from leaves(value[index], f"{path}[{index}]", depth + 1)
        else:
            yield from leaves(value[0], f"{path}[{0 if isinstance(value[0], list) else EACH}]", depth + 1)
    elif value not in (None, []):
        yield path, value
