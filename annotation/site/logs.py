"""Keeping secrets out of the logs."""

import logging
import re

_SECRET_PATH = re.compile(r"/(join|password)/\S+")


def without_secrets(record: logging.LogRecord) -> bool:
    """Django names a failed request by its path, which for an invitation or a password link is a key."""
    if hasattr(record, "request"):
        record.msg, record.args = _SECRET_PATH.sub(r"/\1/…", record.getMessage()), ()
        del record.request
    return True
