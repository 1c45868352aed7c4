"""What some tests need from outside the checkout. A lack skips the test, or fails it in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


def missing(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        # A fork has no way to get the data, and its workflow says so.
        lack = pytest.skip if os.environ.get("WITHOUT_TEST_DATA") == "true" else missing
        lack(f"needs the public data file ../shared/data/{name}")
    return path
