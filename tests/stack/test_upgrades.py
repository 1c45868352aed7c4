"""What an earlier commit stored, opened by this one."""

import subprocess

import pytest

from tests.needs import ROOT, missing
from tests.world import sums

# Add the commit of each release. The one that laid down the first migration is tried as well.
RELEASES = ()
FIRST = "annotation/migrations/0001_initial.py"
FORMATS = ("prm800k", "solutions")
RECORD_A_LATER_MIGRATION = """
from django.db.migrations.recorder import MigrationRecorder
MigrationRecorder.Migration.objects.create(app="annotation", name="0999_later")
"""
SCORES = """
from annotation.domain import registry
[scored] = registry.scorer(ModelVersion.objects.get()).score([("What is 1 + 2?", ["$1 + 2 = 3$"])])
print(round(scored.score, 4))
"""


def git(*arguments):
    done = subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True)
    return done.stdout if done.stdout and not done.returncode else missing("needs the project's git history")


def contents(stack):
    exports = [stack.run("export", "--project", "P", "--format", format).stdout for format in FORMATS]
    return exports, stack.json("release", "v1")["sha256"], stack.python(SCORES)


@pytest.mark.slow
@pytest.mark.one_stack
@pytest.mark.parametrize("commit", [*RELEASES, None])
def test_its_database_model_and_backup_open_whole(stack, commit):
    commit = commit or git("log", "-1", "--format=%H", "--", FIRST).decode().strip()
    earlier, today = stack.folder / "earlier", stack.command
    earlier.mkdir()
    subprocess.run(["tar", "-x", "-C", earlier], input=git("archive", commit), check=True)
    stack.command = [today[0], earlier / "manage.py"]
    assert stack.python("import annotation; print(annotation.__file__)").startswith(str(earlier))
    stack.load(sums(4, ratings=[1, 0, -1]))
    stack.json("train", "--base-model", "tiny", "--epochs", 1)
    stored = contents(stack)
    assert [text.count("\n") for text in stored[0]] == [4, 4]
    assert stack.run("backup", "earlier.zip").returncode == 0

    stack.command = today
    assert stack.run("migrate").returncode == 0
    assert contents(stack) == stored
    stack.environment |= {"STEPMARK_HOME": str(stack.folder / "restored"), "DATABASE_URL": ""}
    assert stack.run("restore", "earlier.zip").returncode == 0
    assert contents(stack) == stored


@pytest.mark.slow
@pytest.mark.one_stack
def test_a_later_releases_database_is_refused(stack):
    stack.load(sums(1))
    stack.python(RECORD_A_LATER_MIGRATION)
    for command in (["migrate"], ["status", "--project", "P"]):
        assert "from a later release" in stack.run(*command).stderr
