"""Running a command, and measuring it."""

import os
import subprocess
import sys
import time
from pathlib import Path


def measured(home: Path, *arguments: object) -> tuple[float, float, float]:
    """Seconds by the clock, seconds of processor time, and peak megabytes."""
    command = [sys.executable, "-m", "annotation.site.cli", *map(str, arguments), "--project", "P"]
    start = time.perf_counter()
    process = subprocess.Popen(
        command, env={**os.environ, "STEPMARK_HOME": str(home)}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(status)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def stepmark(home: Path, *arguments: object) -> tuple[float, float]:
    return measured(home, *arguments)[1:]
