"""How long work tells its caller where it stands."""


class Progress:
    """Hears nothing; callers that show progress subclass it. Either method may raise to stop the work."""

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        """`done` of `total` units of `stage` are finished. A total of 0 is unknown. Cheap to call often."""

    def log(self, message: str) -> None:
        """One line that is worth keeping."""
