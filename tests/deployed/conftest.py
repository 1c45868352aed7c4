import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.deployed.deployment import Deployment
from tests.labelers import at_work
from tests.world import sums, write_rows

ADD_PEOPLE = """
import json
from annotation.domain.core import projects
from annotation.domain.people import team, tokens
made = {}
for name, role in {"admin": "admin", "one": "labeler", "two": "labeler"}.items():
    for project in ("p", "m"):
        member, password = team.add_user(name, projects.find_or_create(project)[0], role)
        made.setdefault(name, {"password": password, "token": tokens.new(member.user)})
print(json.dumps(made))
"""
STORED = """
SELECT lease_id::text, document FROM annotation_annotation WHERE lease_id IS NOT NULL AND id > %s
"""


@pytest.fixture(scope="package")
def _deployed():
    """Labelers work in the project p, while jobs run in m."""
    with ExitStack() as cleanup:
        # Not under pytest's folder, which PostgreSQL's own user cannot enter.
        folder = Path(tempfile.mkdtemp(prefix="stepmark-deployed-"))
        cleanup.callback(shutil.rmtree, folder)
        folder.chmod(0o755)
        site = Deployment(folder, cleanup)
        shell = ("stepmark", "shell", "--verbosity", 0, "--command", ADD_PEOPLE)
        site.people = json.loads(site.run("migrate", *shell, STEPMARK_URL=""))
        site.api = cleanup.enter_context(site.client(site.people["admin"]["token"], "m"))
        for project, rows in {"p": sums(5000), "m": sums(8, ratings=[1, -1]) + sums(1500, 8)}.items():
            files = {"file": ("rows.jsonl", write_rows(folder / "rows.jsonl", rows).read_bytes())}
            started = site.api.post(f"../{project}/imports/", files=files, data={"split": "train"})
            assert site.ended(started.json()["job"]).state == "done"
        assert site.ended(site.api.post("../p/batches/", json={"size": 5000}).json()["job"]).state == "done"
        yield site


@pytest.fixture
def site(_deployed):
    """With labelers at work. Afterwards each label that they were told is saved must be there, once."""
    site = _deployed
    site.mend()
    [(before,)] = site.sql("SELECT coalesce(max(id), 0) FROM annotation_annotation")
    with at_work([site.client(site.people[name]["token"]) for name in ("one", "two")]) as acknowledged:
        site.acknowledged = acknowledged
        yield site
        site.mend()
    stored = [
        (lease, [step["completions"][0]["rating"] for step in json.loads(document)["steps"]])
        for lease, document in site.sql(STORED, before)
    ]
    assert sorted(stored) == sorted(acknowledged.items())
