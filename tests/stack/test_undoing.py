"""Undoing an import with real processes, which are killed before and after it takes effect."""

import pytest

from tests.world import sums

# The command, which kills itself just after the first statement that begins like this.
KILLED = """
import os, signal
from django.core.management import call_command
from django.db import connection
from annotation.models import Job
# As the scheduler would, half a minute after the last one was killed.
Job.objects.filter(state="running").update(state="failed")
def watch(run, sql, *more, os=os, signal=signal):
    done = run(sql, *more)
    if sql.startswith({statement!r}):
        os.kill(os.getpid(), signal.SIGKILL)
    return done
with connection.execute_wrapper(watch):
    call_command("undo-import", "{number}", "--project", "P", "--yes")
"""
ROWS = """
from annotation.models import Import, Job, Solution
Job.objects.filter(state="running").update(state="failed")
print(Import.objects.count(), Solution.objects.count())
"""


@pytest.mark.slow
def test_a_killed_undo_has_done_all_or_nothing_and_the_command_finishes_it(stack):
    def export():
        return stack.run("export", "--project", "P", "--format", "native").stdout

    def kill_at(statement):
        assert (
            stack.run("shell", "--command", KILLED.format(statement=statement, number=number)).returncode
            == -9
        )

    stack.load([row | {"answer": None} for row in sums(2)])
    before, number = export(), stack.load(sums(5, ratings=[1, -1], correct=False))["import"]
    imported = export()

    kill_at('UPDATE "annotation_import" SET "published"')
    assert export() == imported != before
    kill_at('DELETE FROM "annotation_solution"')
    assert export() == before
    assert stack.python(ROWS) == "2 5\n"
    assert stack.json("undo-import", number, "--yes")["resumed"]
    assert stack.python(ROWS) == "1 2\n"
