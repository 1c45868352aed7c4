"""How long work tells its caller where it stands."""


class Progress:
    """A progress callback that does nothing. Subclass it to show progress, and raise to stop the work."""

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        """`done` of `total` units of `stage` are finished. A total of 0 is unknown. Cheap to call often."""

    def log(self, message: str) -> None:
        """Report one line for the log."""
