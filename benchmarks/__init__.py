"""Measurements that the docs report. Each module is run with `python -m benchmarks.NAME`.

Each also runs with `--tiny` as its only argument, which is how CI shows that it still works.
"""

from argparse import ArgumentParser
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def argument_parser(description: str | None) -> ArgumentParser:
    """A parser with the flag that every benchmark has."""
    parser = ArgumentParser(description=description)
    parser.add_argument(
        "--tiny", action="store_true", help="a smoke test on very little data, whose figures mean nothing"
    )
    return parser
