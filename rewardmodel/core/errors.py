"""Errors whose message is written for the user."""


class Refusal(Exception):
    """What was asked cannot be done. The message says why, and is shown without a traceback."""


class BadRow(Refusal):
    """A row of a file that cannot be read."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
