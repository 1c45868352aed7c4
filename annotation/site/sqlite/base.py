"""Django's SQLite backend, with a first-come, first-served line for the writers of one process.

SQLite keeps no such line. A writer that finds the lock taken sleeps for longer and longer between tries, so
newcomers overtake it, and on a busy server one labeler can wait for seconds while the others work on.
The line only sets the order: SQLite's own lock still keeps writers apart, in this process and between others.
"""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

WRITES = ("INSERT", "UPDATE", "DELETE")

# The first connection is the one that may write. A process has only one database.
line: deque["DatabaseWrapper"] = deque()
_line_moved = threading.Condition()


class DatabaseWrapper(base.DatabaseWrapper):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._write_in_turn)

    def set_autocommit(self, autocommit: bool, *args: Any, **kwargs: Any) -> None:
        """`atomic` turns autocommit off to begin, and on again once it has committed or rolled back."""
        try:
            # Leave first, as turning it on runs the `on_commit` hooks, which may be slow or write again.
            if autocommit:
                self._leave()
            else:
                self._wait_for_turn()
            super().set_autocommit(autocommit, *args, **kwargs)
        except BaseException:
            self._leave()
            raise

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._leave()

    def _write_in_turn(self, execute: Callable[..., Any], sql: str, *more: Any) -> Any:
        """A write outside `atomic` takes the lock too, and would seldom find it free."""
        if not self.autocommit or not sql.startswith(WRITES):
            return execute(sql, *more)
        try:
            self._wait_for_turn()
            return execute(sql, *more)
        finally:
            self._leave()

    def _wait_for_turn(self) -> None:
        with _line_moved:
            line.append(self)
            if not _line_moved.wait_for(lambda: line[0] is self, self.settings_dict["OPTIONS"]["timeout"]):
                raise OperationalError("database is locked")

    def _leave(self) -> None:
        with _line_moved:
            if self in line:
                line.remove(self)
                _line_moved.notify_all()
