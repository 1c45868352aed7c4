"""Running a command, and measuring it."""

import os
import subprocess
import sys
from pathlib import Path


def stepmark(home: Path, *arguments: object) -> tuple[float, float]:
    """Seconds of processor time, and peak megabytes."""
    command = [sys.executable, "-m", "annotation.site.cli", *map(str, arguments), "--project", "P"]
    process = subprocess.Popen(
        command, env={**os.environ, "STEPMARK_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(status)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
