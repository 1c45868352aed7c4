"""Settings that describe themselves, so that one class gives a form, a command's flags and a route."""

from copy import copy
from typing import Any, NamedTuple, Self, get_args, get_origin

from pydantic import BaseModel, Field

from rewardmodel.core.validation import in_plain_words


class Setting(NamedTuple):
    """The description of one setting, from which a form makes a field and a command a flag."""

    name: str
    title: str
    description: str
    type: Any
    many: bool
    default: Any
    lines: Any
    optional: bool
    required: bool


def setting(default: Any, title: str, description: str, **limits: Any) -> Any:
    return Field(default, title=title, description=description, **limits)


class Settings(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True):
    """Choices that describe themselves, and refuse a bad value in plain words."""

    def __init__(self, /, **values: Any) -> None:
        with in_plain_words():
            super().__init__(**values)

    @classmethod
    def described(cls) -> list[Setting]:
        settings = []
        for name, field in cls.model_fields.items():
            many = get_origin(field.annotation) is tuple
            kind = (get_args(field.annotation) or [field.annotation])[0]
            lines = field.json_schema_extra.get("lines") if isinstance(field.json_schema_extra, dict) else 1
            default = None if field.is_required() else field.default
            settings.append(
                Setting(
                    name,
                    field.title or "",
                    field.description or "",
                    kind,
                    many,
                    default,
                    lines,
                    type(None) in get_args(field.annotation),
                    field.is_required(),
                )
            )
        return settings

    @classmethod
    def with_default(cls, name: str, default: Any) -> Any:
        """One of these settings with another default, for a subclass to declare."""
        field = copy(cls.model_fields[name])
        field.default = default
        return field

    def but(self, **changes: Any) -> Self:
        return type(self)(**{**self.model_dump(), **changes})
