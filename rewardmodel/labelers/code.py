"""Runs the Python in a solution's steps, inside a sandbox that the operator names."""

import os
import re
import shlex
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from tempfile import TemporaryFile

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating
from rewardmodel.labelers import Ratings

SECONDS = 20
MOST_OUTPUT = 1_000_000
_BLOCK = re.compile(r"^```(python|py|output)[ \t]*\n(.*?)^```", re.MULTILINE | re.DOTALL | re.IGNORECASE)
# The sandbox lacked something, which says nothing about the step.
_UNDECIDED = 3
# It runs the blocks so far in one namespace, and shows only what the last prints or comes to.
_DRIVER = f"""
import ast, contextlib, io, sys
names = {{"__name__": "__main__"}}
try:
    with contextlib.redirect_stdout(io.StringIO()):
        for block in BLOCKS[:-1]:
            exec(block, names)
    body = ast.parse(BLOCKS[-1]).body
    exec(compile(ast.Module(body[:-1], []), "step", "exec"), names)
    if body and isinstance(body[-1], ast.Expr):
        exec(compile(ast.Interactive(body[-1:]), "step", "single"), names)
    else:
        exec(compile(ast.Module(body[-1:], []), "step", "exec"), names)
except (ImportError, MemoryError, OSError, EOFError):
    sys.exit({_UNDECIDED})
except Exception:
    sys.exit(1)
"""


class Sandbox:
    """`command` runs the Python program that comes on its standard input."""

    def __init__(self, command: str) -> None:
        self._command = shlex.split(command)
        if self._run(["6 * 7"]) != (0, "42\n") or self._run(["1 / 0"])[0] != 1:
            raise Refusal("The sandbox command does not run a Python program from its standard input.")

    def ratings(self, steps: Sequence[str]) -> Ratings:
        """Negative at the first step whose code fails, or whose stated output is not what the code gives."""
        blocks: list[str] = []
        printed = None
        for position, kind, text in _blocks(steps):
            if kind == "output":
                if printed is not None and text.split() != printed.split():
                    return [*[None] * position, Rating.NEGATIVE]
                printed = None
                continue
            blocks.append(text)
            status, printed = self._run(blocks)
            if status == 1:
                return [*[None] * position, Rating.NEGATIVE]
            if status != 0:
                break
        return [None] * len(steps)

    def _run(self, blocks: list[str]) -> tuple[int | None, str]:
        """The exit status, or None if it took too long, and the output."""
        with TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=subprocess.DEVNULL,
                    # None of our keys.
                    env={"PATH": os.environ.get("PATH", os.defpath)},
                    start_new_session=True,
                )
            except OSError as error:
                raise Refusal(f"The sandbox command cannot be started: {error.strerror}.") from None
            with process:
                try:
                    process.communicate(f"BLOCKS = {blocks!a}\n{_DRIVER}".encode(), SECONDS)
                except subprocess.TimeoutExpired:
                    return None, ""
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            output.seek(0)
            return process.returncode, output.read(MOST_OUTPUT).decode(errors="replace")


def _blocks(steps: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    for position, step in enumerate(steps):
        yield from ((position, kind.casefold(), text) for kind, text in _BLOCK.findall(step))
