"""Asking before a command does what cannot be undone."""

import sys
from typing import Any

from django.core.management.base import CommandParser

from rewardmodel.core.errors import Refusal


def add_yes(parser: CommandParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do it without asking")


def confirm(options: dict[str, Any], what_goes: str) -> None:
    """Return only if the user agrees. The question goes to standard error, which keeps `--json` clean."""
    if options["yes"]:
        return
    print(f"{what_goes} This cannot be undone. Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise Refusal("Nothing was changed. To go on without being asked, add --yes.")
