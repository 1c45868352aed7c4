"""Deleting a project with real processes, one of which is killed."""

import pytest

from tests.world import sums, write_rows

# Prints the number of rows in each table that holds projects' data.
COUNT = """
from annotation.domain.core import project_tables
from annotation.models import Project
print([table._base_manager.count() for table in (Project, *project_tables.tables())])
"""
# The command, which kills itself just before its third chunk of solutions is committed.
KILLED_HALF_WAY = """
import itertools, os, signal
from django.core.management import call_command
from django.db import connection
chunks = itertools.count(1)
def watch(run, sql, *more, chunks=chunks, os=os, signal=signal):
    done = run(sql, *more)
    if sql.startswith('DELETE FROM "annotation_solution"') and next(chunks) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return done
with connection.execute_wrapper(watch):
    call_command("delete-project", "--project", "Doomed", "--yes")
"""


@pytest.mark.slow
def test_a_killed_deletion_shows_nothing_half_done_and_the_command_finishes_it(stack):
    def state():
        files = sorted(path for path in (stack.folder / "home" / "files").rglob("*") if path.is_file())
        return stack.python(COUNT), files

    def export():
        return stack.run("export", "--project", "P", "--format", "prm800k").stdout

    stack.load(sums(5, ratings=[1, -1]))
    exported, before = export(), state()
    rows = write_rows(stack.folder / "doomed.jsonl", [*sums(600, ratings=[1, -1]), {"id": 1}])
    stack.json("import", rows, "--skip-bad-rows", project="Doomed")
    assert state()[1] != before[1]

    assert stack.run("shell", "--command", KILLED_HALF_WAY).returncode == -9
    assert (
        "There is no project 'Doomed'. The projects are: p."
        in stack.run("status", "--project", "Doomed").stderr
    )
    assert stack.json("delete-project", "--yes", project="Doomed")["resumed"]
    assert (state(), export()) == (before, exported)
    assert exported.count("\n") == 5
