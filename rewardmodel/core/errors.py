"""Errors whose message is written for the user."""

from collections.abc import Sequence


class Refusal(Exception):
    """What was asked cannot be done. The message says why, and is shown without a traceback."""


class IgnoredSetting(UserWarning):
    """A setting does not apply, and the work goes on without it."""


class BadRow(Refusal):
    """A row of a file that cannot be read."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class InvalidFields(Refusal):
    """Values that do not fit their fields. The message names the first, and a form can show them all.

    Attributes:
        causes: Pairs of a field's name and what is wrong with it. A rule between fields has no name.
    """

    def __init__(self, message: str, causes: Sequence[tuple[str, str]] = ()) -> None:
        super().__init__(message)
        self.causes = causes
