"""A program that was written against a release keeps working."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.needs import ROOT
from tests.release import surface
from tests.release.comparing import breaks

LISTS = sorted(Path(__file__).with_name("surfaces").glob("*.txt"))


@pytest.fixture(scope="module")
def today():
    return surface.collect()


def test_every_release_has_a_list_of_every_part():
    assert LISTS
    for path in LISTS:
        parts = {subject.split()[0] for subject in surface.loads(path.read_text())}
        assert parts == {"api", "command", "compose", "page", "python", "variable"}


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.stem)
def test_all_that_a_release_offered_is_still_offered(path, today):
    found = breaks(surface.loads(path.read_text()), today)
    assert not found, "\n".join(["Put these back. A release's list is never edited.", *found])


def test_the_modules_and_commands_that_operators_name_exist(today):
    text = "\n".join(path.read_text() for path in (ROOT / "docker-compose.yml", ROOT / "docs/operators.md"))
    modules = set(re.findall(r"\bannotation(?:\.\w+)+", text))
    assert {"annotation.site.celery", "annotation.site.gunicorn"} <= modules
    assert [module for module in modules if not find_spec(module)] == []
    commands = set(re.findall(r"(?:command|test): stepmark (\w+)", text))
    assert {"migrate", "schedule", "alive"} <= commands
    assert [name for name in commands if f"command {name}" not in today] == []
