"""What every reader of outside data shares: storable text, and errors in plain words."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ValidationError

from rewardmodel.core.errors import Refusal

MAX_STEPS = 2_000

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
Shape = TypeVar("Shape", bound=BaseModel)


def storable(value: Any) -> Any:
    """JSON can spell NUL and half a surrogate pair; PostgreSQL and tokenizers take neither."""
    if not isinstance(value, str) or (value.isascii() and "\x00" not in value):
        return value
    return _UNSTORABLE.sub("\ufffd", value)


Text = Annotated[str, BeforeValidator(storable)]


def validated(shape: type[Shape], data: Any) -> Shape:
    """`data` as a `shape`, or a refusal that names the first bad field."""
    with in_plain_words():
        return shape.model_validate(data)


@contextmanager
def in_plain_words() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])[1:]
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "missing":
            raise Refusal(f"`{field}` is missing") from None
        if fault["type"] == "extra_forbidden":
            raise Refusal(f"`{field}` is not a known key") from None
        if fault["type"] == "model_type":
            cause = "Input should be an object"
        raise Refusal(f"`{field}` is {fault['input']!r:.40}. {cause}" if field else cause) from None


def digest(*parts: Any) -> str:
    """A stable name for JSON values. It is stored, so it must never change."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
