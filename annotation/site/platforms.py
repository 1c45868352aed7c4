"""Says at once if Stepmark cannot be installed here. `make` runs this file alone, on any Python 3."""

import platform
import sys

# Those for which the pinned torch is built.
OLDEST_GLIBC, OLDEST_MACOS = (2, 28), (14,)


def _numbers(version: str) -> "tuple[int, ...]":
    return tuple(int(part) for part in version.split(".") if part.isdecimal())


def obstacle(system: str, machine: str, version: str, python: str) -> str:
    """Why this platform cannot work, or nothing. `version` is that of glibc or of macOS."""
    if _numbers(python) < (3, 11):
        return "Stepmark needs Python 3.11 or newer: make PYTHON=python3.11 run"
    if system == "Darwin":
        if machine != "arm64" or _numbers(version) < OLDEST_MACOS:
            return "On a Mac, torch needs Apple silicon, an arm64 Python and macOS 14. Use Docker here."
    elif system != "Linux":
        return "Stepmark runs on Linux and macOS. On Windows, use WSL 2 or Docker."
    elif machine not in ("x86_64", "aarch64"):
        return f"torch is built for x86_64 and aarch64, and this machine is {machine}."
    elif _numbers(version) < OLDEST_GLIBC:
        return "torch needs glibc 2.28 or newer, which Alpine and older systems lack. Use Docker here."
    return ""


if __name__ == "__main__":
    libc, libc_version = platform.libc_ver()
    stated = platform.mac_ver()[0] or (libc_version if libc == "glibc" else "")
    sys.exit(obstacle(platform.system(), platform.machine(), stated, platform.python_version()) or None)
