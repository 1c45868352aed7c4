"""Writing a command's result to a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from rewardmodel.core.errors import Refusal


@contextmanager
def written(path: Path) -> Iterator[IO[bytes]]:
    """An earlier file is replaced only by a whole one. A pipe or a device is written as it is."""
    special = path.is_symlink() or (path.exists() and not path.is_file())
    partial = path if special else path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if not special:
                file.flush()
                os.fsync(file.fileno())
        if not special:
            partial.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not special and partial.exists():
            partial.unlink()
