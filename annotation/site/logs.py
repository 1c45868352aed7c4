"""Keeping secrets out of the logs."""

import logging
import re

_SECRET_PATH = re.compile(r"/(join|password)/\S+")


def without_secrets(record: logging.LogRecord) -> bool:
    """A logging filter that redacts the tokens in the paths of invitations and password links."""
    if hasattr(record, "request"):
        record.msg, record.args = _SECRET_PATH.sub(r"/\1/…", record.getMessage()), ()
        del record.request
    return True
