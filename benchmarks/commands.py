"""Running a `stepmark` command, and measuring it."""

import json
import os
import subprocess
import sys
from pathlib import Path

# A process's peak memory starts from that of its parent, which in a benchmark may hold torch and a model.
# So the command is started by this small program, which also reports what it used.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024])
sys.exit(status)
"""


def measured(home: Path, *arguments: object) -> tuple[float, float, float]:
    """Run a command on project P, and return its wall-clock seconds, CPU seconds and peak megabytes."""
    command = [sys.executable, "-m", "annotation.site.cli", *map(str, arguments), "--project", "P"]
    environment = {**os.environ, "STEPMARK_HOME": str(home)}
    printed = subprocess.check_output([sys.executable, "-S", "-c", LAUNCHER, *command], env=environment)
    clock, processor, megabytes = json.loads(printed)
    return clock, processor, megabytes


def stepmark(home: Path, *arguments: object) -> tuple[float, float]:
    """Run a command on project P, and return its CPU seconds and peak megabytes."""
    return measured(home, *arguments)[1:]
