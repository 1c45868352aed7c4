"""Telling a full disk from other faults."""

import errno
import shutil
import sqlite3
from tempfile import TemporaryFile

from django.conf import settings
from django.db import OperationalError

# With less, the next few labels may not fit.
MIN_FREE_BYTES = 10**6
POSTGRESQL_DISK_FULL = "53100"
FULL = "The server's disk is full. Free some space on it, and try again."
DATABASE_FULL = "The database's disk is full. Free some space on it, and try again."


def is_full() -> bool:
    """Whether this machine has no room to store anything in `STEPMARK_HOME`."""
    if shutil.disk_usage(settings.HOME).free < MIN_FREE_BYTES:
        return True
    try:
        # A quota, or a lack of inodes, shows only when something is written.
        with TemporaryFile(dir=settings.HOME) as probe:
            probe.write(b"\0")
    except OSError as error:
        return explain(error) is not None
    return False


def explain(error: BaseException | None) -> str | None:
    """A message for the user if a full disk caused the error, and otherwise None."""
    if isinstance(error, OSError):
        return FULL if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
    if not isinstance(error, OperationalError):
        return None
    from_driver = error.__cause__
    if getattr(from_driver, "sqlstate", None) == POSTGRESQL_DISK_FULL:
        return DATABASE_FULL
    if not isinstance(from_driver, sqlite3.Error):
        return None
    # SQLite reports only an I/O error when it is one of its side files that cannot grow.
    return FULL if from_driver.sqlite_errorcode == sqlite3.SQLITE_FULL or is_full() else None
