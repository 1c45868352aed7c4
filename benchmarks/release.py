"""The first release's code, for a benchmark to set today's against."""

import os
import subprocess
import tarfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
COMMIT = "7e9460a0943197ecd844dea091bd0d9778dd76fc"


@contextmanager
def trees() -> Iterator[dict[str, Path]]:
    """The folders of the release's code and of today's, by their names."""
    command = ["git", "archive", COMMIT, "annotation", "rewardmodel", "static", "templates"]
    with TemporaryDirectory() as folder:
        with tarfile.open(fileobj=BytesIO(subprocess.check_output(command, cwd=ROOT))) as files:
            files.extractall(folder, filter="data")
        yield {"release": Path(folder), "today": ROOT}


@contextmanager
def running(tree: Path) -> Iterator[None]:
    """Have the processes that start in this block import Stepmark from `tree`, and keep what they compile."""
    variables = {"PYTHONPATH": f"{tree}{os.pathsep}{ROOT}", "PYTHONDONTWRITEBYTECODE": ""}
    # Python and Celery both put the working directory first on the path.
    with patch.dict(os.environ, variables), chdir(tree):
        yield
