"""The preview, skipped rows, and public data by name."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from annotation.domain.core import uploads
from annotation.models import Annotation, Problem, Solution, Upload
from rewardmodel.core.errors import Refusal
from tests.needs import shared_data
from tests.world import sums

SHEET = b'Week 1\nTask;Truth;Working;score\n6*7?;42;"6*7=48\nA: 48";high\n;1;No problem;low\n'


def preview(world, content):
    client = world.client(world.admin)
    url = client.post(world.url("import"), {"file": SimpleUploadedFile("week.csv", content)}).url
    world.run_queued()
    return client, url


def test_an_upload_is_previewed_mapped_and_only_then_stored(world):
    client, url = preview(world, SHEET)
    assert "no column is named <code>problem</code> among <code>Task</code>" in client.get(url).text
    mapping = {"key_0": "problem", "key_1": "answer", "key_2": "completion", "key_3": "metadata"}
    url = client.post(url, {**mapping, "split": "test", "preview": ""}).url
    [found] = world.run_queued()
    assert (found["rows"], found["bad_rows"], found["shown"][0]["steps"]) == (1, 1, ["6*7=48", "A: 48"])
    assert "Line 5: <code>problem</code> is empty" in client.get(url).text
    assert not Problem.objects.exists()

    started = {client.post(url, {**mapping, "split": "test", "skip_bad_rows": "on"}).url for _ in "12"}
    stored = Upload.objects.get().file
    [report] = world.run_queued()
    [solution] = world.solutions()
    assert (solution.problem.split, solution.grade, solution.metadata) == ("test", "wrong", {"score": "high"})
    assert "Download the skipped rows (1)" in client.get(started.pop()).text
    rejects = client.get(world.url("rejects", report["import"])).getvalue().decode("utf-8-sig").splitlines()
    assert (rejects[0], rejects[1].endswith(",,1,No problem,low")) == (
        "import_error,Task,Truth,Working,score",
        True,
    )
    assert not stored.storage.exists(stored.name)


def test_a_preview_warns_when_it_finds_no_solution(world):
    client, url = preview(world, b"Question,Correct answer,Model solution\n6*7?,42,It is 48.\n")
    page = client.get(url).text
    assert ("problems only" in page, "Its reference answer" in page) == (True, True)
    assert "Kept as metadata: Model solution." in world.project.jobs.get().log


def test_a_preview_says_which_problems_stay_in_another_split(world):
    world.load(sums(2), split="test")
    client, url = preview(world, json.dumps(sums(3, split="train", ratings=[1])).encode())
    assert "of which 2 are already here and 2 will stay in another split" in client.get(url).text


def test_an_upload_that_nobody_imports_is_swept_after_a_day(world):
    client, url = preview(world, b"problem\np")
    stored = Upload.objects.get().file
    uploads.sweep()
    assert stored.storage.exists(stored.name)
    Upload.objects.update(created_at=timezone.now() - uploads.KEPT_FOR)
    uploads.sweep()
    assert not stored.storage.exists(stored.name)
    assert "no longer here" in client.post(url).text


def test_skipped_rows_come_back_and_import_once_they_are_mended(world, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"problem": "a"}\n{"problem": "b}\n{"problem": "c", "steps": ["s"], "ratings": [5]}\n')
    assert world.load(path, skip_bad_rows=True)["skipped"] == 2
    with world.project.imports.get().rejects.open("r") as file:
        broken, named = file.read().splitlines()
    assert (broken, json.loads(named)["import_error"][:25]) == (
        '{"problem": "b}',
        "line 3: `ratings[0]` is 5",
    )
    path.write_text(f"{broken}\n{named}")
    with pytest.raises(Refusal, match=r"Every row is bad. The first is on line 1"):
        world.load(path, skip_bad_rows=True)
    path.write_text(path.read_text().replace("b}", 'b"}').replace("[5]", "[1]"))
    world.load(path)
    assert (Problem.objects.count(), Solution.objects.get().metadata) == (3, {})


def test_labels_that_a_machine_made_are_kept_apart(world):
    world.load([{"input": "p Step 1: a ки", "label": "p Step 1: a -"}], labels_by="rollouts")
    assert (world.export(), len(world.training_data(methods=["rollouts"]))) == ([], 1)


@pytest.mark.slow
@pytest.mark.one_stack
def test_every_public_file_imports_as_it_is(world):
    world.configure(grades_answers=False)
    # Agents' traces and harnesses' logs have layouts that the reader does not know.
    unknown = ("agents", "harnesses")
    files = sorted(path for path in shared_data("").glob("*/*.json*") if path.parent.name not in unknown)
    assert len(files) >= 15
    for path in files:
        text = path.read_text()
        rows = len(json.loads(text)) if path.suffix == ".json" else text.count("\n")
        assert world.load(path, split="")["rows"] == rows, path
    assert Annotation.objects.count() == 80 + 7 + 500 + 2400 + 1418


@pytest.fixture
def mirror(tmp_path, settings):
    """A server with the published MATH-500 file."""
    folder, asked = tmp_path / "mirror", []
    folder.mkdir()
    shutil.copy(shared_data("math/math500.jsonl"), folder / "math-test.jsonl")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        settings.DATA_MIRROR, settings.HOME = f"http://127.0.0.1:{server.server_port}", tmp_path
        server.folder, server.asked = folder, asked
        yield server
        server.shutdown()


def test_a_benchmark_is_fetched_once_into_the_test_split_and_credited(world, elsewhere, mirror):
    assert world.client(world.admin).post(world.url("fetch"), {"name": "math-500"}).status_code == 302
    assert world.run_queued()[0]["problems"] == Problem.objects.filter(split="test").count() == 500
    assert "Hendrycks" in world.project.imports.get().credit
    assert elsewhere.api(elsewhere.admin).post("fetch", name="MATH500").status_code == 202
    assert (elsewhere.run_queued()[0]["problems"], mirror.asked) == (500, ["/math-test.jsonl"])


def test_a_fetch_that_fails_stores_nothing_and_says_how_to_do_it_by_hand(world, mirror):
    by_hand = r".*\n.*math_splits/test.jsonl\n  stepmark import test.jsonl --project P --split test"
    (mirror.folder / "math-train.jsonl").write_text("Not what was published.")
    with pytest.raises(Refusal, match=f"math-train.jsonl came with the wrong checksum{by_hand}"):
        world.run("fetch", name="math")
    mirror.shutdown()
    mirror.server_close()
    with pytest.raises(Refusal, match=f"math-train.jsonl could not be downloaded{by_hand}"):
        world.run("fetch", name="math")
    assert not Problem.objects.exists()
