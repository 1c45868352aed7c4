"""What every reader of outside data shares: storable text, and errors in plain words."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from rewardmodel.core.errors import InvalidFields

MAX_STEPS = 2_000

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
Shape = TypeVar("Shape", bound=BaseModel)


def storable(value: Any) -> Any:
    """Replace NUL and lone surrogates, which JSON can carry but PostgreSQL and tokenizers refuse."""
    if not isinstance(value, str) or (value.isascii() and "\x00" not in value):
        return value
    return _UNSTORABLE.sub("\ufffd", value)


Text = Annotated[str, BeforeValidator(storable)]


def validated(shape: type[Shape], data: Any) -> Shape:
    """Validate `data` as a `shape`, or raise a refusal that names the first bad field."""
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        raise _refusal(error) from None


@contextmanager
def in_plain_words() -> Iterator[None]:
    """Turn pydantic's errors into a refusal that a user can act on."""
    try:
        yield
    except ValidationError as error:
        raise _refusal(error) from None


def _refusal(error: ValidationError) -> InvalidFields:
    faults = error.errors()
    causes = [(str(fault["loc"][0]) if fault["loc"] else "", _cause(fault)) for fault in faults]
    return InvalidFields(_message(faults[0]), causes)


def _cause(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "model_type":
        return "Input should be an object"
    return fault["msg"].removeprefix("Value error, ")


def _message(fault: Mapping[str, Any]) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
    if fault["type"] == "missing":
        return f"`{field}` is missing"
    if fault["type"] == "extra_forbidden":
        return f"`{field}` is not a known key"
    return f"`{field}` is {fault['input']!r:.40}. {_cause(fault)}" if field else _cause(fault)


def digest(*parts: Any) -> str:
    """Hash JSON values. The hashes are stored, so the method must never change."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
