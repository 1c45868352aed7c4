"""Writing a command's result to a file."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from glob import escape
from pathlib import Path
from secrets import token_hex
from typing import IO

from rewardmodel.core.errors import Refusal

# Such a name stands for a file that the caller holds open, and may be reading.
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|(/dev|/proc/\w+)/fd/\d+")
ABANDONED_AFTER_SECONDS = 24 * 3600


@contextmanager
def written(path: Path) -> Iterator[IO[bytes]]:
    """An earlier file is replaced only by a whole one. A pipe or a device is written as it is."""
    try:
        in_place = _DESCRIPTOR.fullmatch(str(path)) or (path.exists() and not path.is_file())
        # A symbolic link stays, and the file behind it is replaced.
        with path.open("wb") if in_place else _replacing(Path(os.path.realpath(path))) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Write under a name that no other writer has, and take `path` only if the block ends well."""
    # Cut short, so that the suffix still fits into a file name.
    stem = path.name[:50]
    for leftover in path.parent.glob(f"{escape(stem)}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                leftover.unlink()
    draft = path.with_name(f"{stem}.{token_hex(4)}.partial")
    # Nobody may read the new file who could not read the old one.
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
