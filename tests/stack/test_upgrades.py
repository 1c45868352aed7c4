"""What a release stored, opened by today's code, which is driven only by its commands, pages and API."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import httpx2
import pytest

from tests.chat import add_up, reply
from tests.needs import ROOT, missing
from tests.world import sums

# Each has a script in SCRIPTS that fills an installation.
RELEASES = ("7e9460a0943197ecd844dea091bd0d9778dd76fc",)
SCRIPTS = Path(__file__).with_name("releases")
RECORD_A_LATER_MIGRATION = """
from django.db.migrations.recorder import MigrationRecorder
MigrationRecorder.Migration.objects.create(app="annotation", name="0999_later")
"""


def check_out(commit, folder):
    done = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if done.returncode:
        missing("needs the project's git history")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return folder


@contextmanager
def running_the_code_in(folder, stack):
    with (
        patch.object(stack, "command", [stack.command[0], folder / "manage.py"]),
        patch.dict(stack.environment, PYTHONPATH=str(folder)),
    ):
        yield


def run_script(stack, path):
    """The script's JSON, once it is known to have run on the code that was meant."""
    code = f"import annotation, runpy; print(annotation.__file__); runpy.run_path({str(path)!r})"
    source, printed = stack.python(code).split("\n", 1)
    assert Path(source).is_relative_to(stack.command[1].parent)
    return json.loads(printed)


def succeed(stack, *command):
    done = stack.run(*command)
    assert done.returncode == 0, done.stderr


def contents(stack):
    found = run_script(stack, SCRIPTS / "reading.py")
    # PRM800K's format is fixed, and is compared as text. The records of other formats may gain fields.
    for name in found.keys() - {"export prm800k"}:
        if name.startswith("export "):
            found[name] = list(map(json.loads, found[name].splitlines()))
    return found


def without_additions(later, earlier):
    """`later` without the keys that `earlier` lacks, at any depth."""
    if isinstance(later, dict) and isinstance(earlier, dict):
        return {key: without_additions(later[key], earlier[key]) for key in earlier if key in later}
    if isinstance(later, list) and isinstance(earlier, list) and len(later) == len(earlier):
        return list(map(without_additions, later, earlier))
    return later


def assert_holds(stack, expected):
    found = contents(stack)
    for name, earlier in expected.items():
        assert without_additions(found[name], earlier) == earlier, name


class Site:
    """The upgraded server, called with the tokens and the session that the release gave out."""

    def __init__(self, stack, stored):
        self.stack, self.stored = stack, stored

    def get(self, route):
        status, body, _ = self.stack.request(
            "GET", f"/api/v1/projects/p/{route}/", self.stored["tokens"]["admin"]
        )
        assert status == 200, (route, body)
        return body

    def as_labeler(self, route, body=None):
        return self.stack.request("POST", f"/api/v1/{route}/", self.stored["tokens"]["labeler"], body)[:2]

    def labelers_page(self):
        cookie = {"Cookie": f"sessionid={self.stored['labelers_session']}"}
        page = httpx2.get(f"{self.stack.url}/projects/p/label/", headers=cookie, trust_env=False, timeout=120)
        return page.raise_for_status().text

    def ended(self, job):
        self.stack.eventually(lambda: self.get(f"jobs/{job}")["state"] not in ("queued", "running"), 600)
        return self.get(f"jobs/{job}")


def finish_the_jobs(site, before):
    ended = [site.ended(job) for job in site.stored["under_way"]]
    assert [(job["kind"], job["error"], job["log"]) for job in ended if job["state"] != "done"] == []
    results = {job["kind"]: job["result"] for job in ended}
    earlier = {job["kind"]: job["result"] for job in before["jobs"]["results"] if job["state"] == "done"}
    assert len(results) >= 15

    # The same solution, scored by the same model before and after.
    [then], [now] = earlier["try"]["solutions"], results["try"]["solutions"]
    assert now["step_scores"] == pytest.approx(then["step_scores"], abs=1e-5)
    # Each job did what its stored parameters ask for.
    assert results["import"]["solutions"] == 2
    assert results["release"]["release"] == "v2"
    assert site.get(f"models/{results['train']['model']}")["kind"] == "orm"
    assert site.get(f"evaluations/{results['evaluate']['evaluation']}")["reduce"] == "min"
    assert site.get(f"batches/{results['batch']['generation']}")["strategy"] == "uniform"
    assert site.get(f"batches/{results['retrain']['generation']}")["strategy"] == "convincing-wrong"
    assert "Its worker stopped" in next(job["log"] for job in ended if job["kind"] == "score")


def submit_the_task_in_hand(site):
    page = site.labelers_page()
    assert site.stored["lease"] in page
    assert "Half done." in page
    status, receipt = site.as_labeler(f"leases/{site.stored['lease']}/submit", {"ratings": [-1]})
    assert (status, receipt["counted"]) == (201, True)


def turn_the_loop(site, before):
    """Its policy is to retrain and open a batch once nothing is left to label."""
    batches, models = (len(site.get(route)["results"]) for route in ("batches", "models"))
    while site.get("loop")["on"] and len(site.get("models")["results"]) == models:
        status, task = site.as_labeler("projects/p/next")
        if status != 200:
            break
        assert site.as_labeler(f"leases/{task['lease']}/submit", {"ratings": [-1]})[0] == 201
    site.stack.eventually(
        lambda: len(site.get("batches")["results"]) > batches or not site.get("loop")["on"], 300
    )
    assert without_additions(site.get("loop"), before["loop"]) == before["loop"]
    assert len(site.get("models")["results"]) == models + 1
    assert site.get(f"batches/{batches + 1}")["strategy"] == before["loop"]["policy"]["strategy"]


@pytest.mark.slow
@pytest.mark.parametrize("commit", RELEASES, ids=lambda commit: commit[:7])
def test_a_releases_project_opens_whole_and_carries_on(empty_stack, second_stack, chat, commit):
    stack = empty_stack
    release = check_out(commit, stack.folder / "release")
    stack.environment["STEPMARK_SERVERS"] = chat.url
    chat.answer = lambda body: reply("First wrong step: 2") if "First wrong" in str(body) else add_up(body)
    with running_the_code_in(release, stack):
        succeed(stack, "migrate")
        stored = run_script(stack, SCRIPTS / f"{commit[:7]}.py.txt")
        (stack.folder / "stored.json").write_text(json.dumps(stored))
        before = contents(stack)
        succeed(stack, "backup", second_stack.folder / "release.zip")
    assert all(before.values())

    succeed(stack, "migrate")
    assert_holds(stack, before)

    shutil.copy(stack.folder / "stored.json", second_stack.folder)
    succeed(second_stack, "restore", "release.zip")
    assert_holds(second_stack, before)
    # The migrations since then also go backwards with the project in place.
    succeed(second_stack, "migrate", "annotation", stored["migration"])
    with running_the_code_in(release, second_stack):
        assert_holds(second_stack, before)

    stack.serve()
    site = Site(stack, stored)
    judges = {name: (row["verdicts"], row["version"]) for name, row in site.get("judges")["judges"].items()}
    assert judges == {"critic": (1, None), "judge": (1, None), "stand-in": (2, 1)}
    finish_the_jobs(site, before)
    submit_the_task_in_hand(site)
    turn_the_loop(site, before)
    assert stack.stop() == 0
    assert "Traceback" not in (stack.folder / "serve.log").read_text()
    # Every page still renders, now that today's code has finished the release's jobs.
    assert contents(stack)["export prm800k"].count("\n") > before["export prm800k"].count("\n")


@pytest.mark.slow
@pytest.mark.one_stack
def test_a_later_releases_database_is_refused(stack):
    stack.load(sums(1))
    stack.python(RECORD_A_LATER_MIGRATION)
    for command in (["migrate"], ["status", "--project", "P"]):
        assert "from a later release" in stack.run(*command).stderr
