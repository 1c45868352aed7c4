"""Each of these happens while labelers submit. The `site` fixture then looks for every label."""

import json
import os
import signal

import psutil
import pytest
from celery import Celery

from tests.deployed.servers import program
from tests.waiting import eventually

pytestmark = pytest.mark.deployed


def train(site, epochs=300):
    return site.api.post("models/", json={"base_model": "tiny", "epochs": epochs}).json()["job"]


def models(site):
    return {row.id: row for row in site.sql("SELECT * FROM annotation_modelversion")}


def kill_worker(site):
    """Only the worker's own process. Its job must notice, and end too."""
    worker = site.services["model-worker"]
    [job] = psutil.Process(worker.process.pid).children()
    os.kill(worker.process.pid, signal.SIGKILL)
    eventually(lambda: not job.is_running() or job.status() == psutil.STATUS_ZOMBIE)
    worker.stop()


def open_batch(site):
    return site.api.post("batches/", json={"size": 2, "strategy": "uniform"}).json()["job"]


def test_the_web_server_is_killed(site):
    for _ in range(3):
        site.services["web"].stop()
        assert site.api.get("jobs/").status_code == 502
        so_far = len(site.acknowledged)
        site.mend()
        eventually(lambda so_far=so_far: len(site.acknowledged) > so_far + 2)


def test_a_worker_is_killed_in_training_and_then_in_scoring(site):
    before, number = models(site), train(site)
    with site.caught(number, "Training"):
        kill_worker(site)
    assert models(site) == before
    with site.client() as browser:
        site.sign_in(browser, "admin", site.people["admin"]["password"])
        eventually(lambda: "No worker is alive to take it" in browser.get(f"/projects/m/jobs/{number}/").text)
        assert "1 waiting" in browser.get("/projects/m/jobs/").text
    assert not site.healthy("model-worker")
    site.mend()
    job = site.ended(number)
    [model] = models(site).keys() - before.keys()
    assert (job.state, job.attempt, json.loads(job.result)["model"]) == ("done", 2, model)
    assert not list(site.folder.glob("model-worker/home/files/**/*.partial"))

    number = site.api.post("score/", json={"model": model}).json()["job"]
    count = "SELECT count(*) FROM annotation_score WHERE model_id = %s"
    with site.caught(number, "Scoring"):
        kill_worker(site)
    [(scored,)] = site.sql(count, model)
    assert 0 < scored < 1508
    # As if the 30 quiet seconds had passed, which the first half has waited for in earnest.
    site.sql("UPDATE annotation_job SET heartbeat_at = now() - interval '1 minute' WHERE id = %s", number)
    # A helper that is still queued could reach the new worker first, and leave the second attempt less to do.
    site.sql("UPDATE annotation_job SET state = 'cancelled' WHERE parent_id = %s", number)
    site.mend()
    job = site.ended(number)
    assert (job.state, job.attempt, json.loads(job.result)["scored"]) == ("done", 2, 1508 - scored)
    assert site.sql(count, model) == [(1508,)]


def test_redis_is_stopped_and_comes_back_empty(site):
    site.services["data-worker"].stop()
    lost = open_batch(site)
    site.services["redis"].stop()
    never_sent = open_batch(site)
    site.mend()
    assert [site.ended(number).state for number in (lost, never_sent)] == ["done", "done"]
    # This time under a worker that has to reconnect.
    site.services["redis"].stop()
    number = open_batch(site)
    site.mend()
    assert site.ended(number).state == "done"


def test_postgresql_crashes_during_a_training(site):
    before, number = models(site), train(site)
    with site.caught(number, "Training"):
        site.services["postgres"].stop()
    assert site.api.get("jobs/").status_code == 503
    assert not site.healthy("web")
    site.mend()
    job = site.ended(number)
    assert (job.state, job.attempt, len(models(site))) == ("done", 2, len(before) + 1)
    assert all(map(site.healthy, ("web", "data-worker", "model-worker", "scheduler")))


def test_a_message_is_delivered_several_times(site):
    count = "SELECT count(*) FROM annotation_batch"
    [(before,)], number = site.sql(count), open_batch(site)
    with Celery(broker=site.environment("web")["REDIS_URL"], set_as_current=False) as sender:
        for _ in range(2):
            for _ in range(3):
                sender.send_task("stepmark.run_job", [number], queue="data")
            site.ended(number)
    # One that is sent after them all.
    site.ended(open_batch(site))
    assert (site.job(number).state, site.job(number).attempt, site.sql(count)) == ("done", 1, [(before + 2,)])


def test_the_disk_fills_while_a_model_is_saved(site):
    worker, before = site.services["model-worker"], models(site)
    promoted = site.api.get("").json()["promoted_model"]
    worker.stop()
    small = ["--size", 100_000, "--tmpfs", worker.folder / "home/files"]
    worker.start(under=[program("bwrap"), "--dev-bind", "/", "/", *small])
    job = site.ended(train(site, epochs=1))
    worker.stop()
    assert (job.state, "No space left on device" in job.error) == ("failed", True), job.error
    assert (models(site), site.api.get("").json()["promoted_model"]) == (before, promoted)
