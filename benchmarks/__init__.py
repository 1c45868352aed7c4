"""Measurements that the docs report. Each module is run with `python -m benchmarks.NAME`."""

from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
