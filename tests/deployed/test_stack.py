"""The compose file, and the stack that it describes, behind a TLS proxy."""

import io
import json
import re
import zipfile

import httpx2
import pytest

from tests.deployed.deployment import REQUIRED, RUNNING, compose_config
from tests.needs import ROOT
from tests.waiting import eventually
from tests.world import sums, write_rows

pytestmark = pytest.mark.deployed

PASTED = {"solutions": [{"problem": "What is 1 + 2?", "steps": ["$1 + 2 = 3$", "The answer is 3."]}]}


def result(site, route, **body):
    job = site.ended(site.api.post(route, json=body).json()["job"])
    assert job.state == "done", job.error
    return json.loads(job.result)


@pytest.mark.parametrize("absent", REQUIRED)
def test_no_secret_has_a_default(tmp_path, absent):
    done = compose_config(tmp_path, {name: "x" for name in REQUIRED if name != absent})
    assert (done.returncode != 0, absent in done.stderr) == (True, True)


def test_the_services_are_healthy_and_checks_for_production_are_clean(site):
    assert {name for name, service in site.config.items() if "healthcheck" not in service} == {"migrate"}
    assert [port["host_ip"] for one in site.config.values() for port in one.get("ports", [])] == ["127.0.0.1"]
    assert re.findall(r"^USER (\w+)", (ROOT / "Dockerfile").read_text(), re.M) == ["stepmark"]
    eventually(lambda: all(map(site.healthy, RUNNING)))
    assert "no issues (0 silenced)" in site.run("web", "stepmark", "check", "--deploy")


def test_people_sign_in_through_the_proxy_and_the_logs_are_json_without_secrets(site):
    plain = httpx2.get(f"http://127.0.0.1:{site.local['PORT']}/sign-in/", trust_env=False)
    assert (plain.status_code, plain.headers["Location"]) == (301, f"{site.url}/sign-in/")
    with site.client() as browser:
        signed_in = site.sign_in(browser, "admin", site.people["admin"]["password"])
        assert [c.secure for c in browser.cookies.jar] == [True, True]
        assert "max-age" in signed_in.headers["Strict-Transport-Security"]
        assert browser.get("/static/stepmark.css").status_code == 200
        form = {"role": "labeler", "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        team = browser.post(
            "/projects/m/team/", data=form, headers={"Origin": site.url}, follow_redirects=True
        )
        link = re.search(rf"{site.url}/join/([\w-]+)/", team.text)
        assert (browser.get(link[0]).status_code, browser.post(link[0]).status_code) == (200, 403)
        assert (
            browser.post("/projects/m/team/", data=form, headers={"Origin": "https://a.example"}).status_code
            == 403
        )

    text = "".join(site.services[name].log.read_text() for name in RUNNING)
    lines = list(map(json.loads, text.splitlines()))
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    assert ("join/<str:token>/", 200, "admin") in [
        tuple(map(line.get, ("route", "status", "user"))) for line in lines
    ]
    assert "job ended" in [line["message"] for line in lines]
    known = [link[1], *site.people["admin"].values(), site.environment("web")["STEPMARK_SECRET_KEY"]]
    assert not [secret for secret in known if secret in text]


def test_machines_with_no_disk_in_common_share_models_and_releases(site):
    model = result(site, "models/", base_model="tiny", epochs=1)["model"]
    [trained] = site.sql("SELECT * FROM annotation_modelversion WHERE id = %s", model)
    site.services["model-worker"].stop()
    other = site.services["gpu-worker"].start()
    assert not (other.folder / "home/files/models").exists()
    assert len(result(site, "score/", model=model, **PASTED)["solutions"][0]["step_scores"]) == 2
    other.stop()

    weights = {
        (site.folder / name / "home/files" / trained.folder / "model.safetensors").read_bytes()
        for name in ("model-worker", "gpu-worker")
    }
    downloaded = zipfile.ZipFile(io.BytesIO(site.api.get(f"models/{model}/download/").content))
    assert weights == {downloaded.read(f"m-model-{model}/model.safetensors")}
    result(site, "releases/", name="v1")
    release = zipfile.ZipFile(io.BytesIO(site.api.get("releases/v1/download/").content))
    assert sum(release.read(name).count(b"\n") for name in release.namelist() if "train" in name) == 8
    assert not list(site.folder.glob("*/home/files/uploads/*"))


def test_a_backup_taken_while_people_work_restores_on_sqlite_and_from_there_on_postgresql(site):
    site.ended(site.api.post("models/", json={"base_model": "tiny", "epochs": 1}).json()["job"])
    before = site.api.get("../p/export/").text
    site.run("web", "stepmark", "backup", "first.zip")
    after = site.api.get("../p/export/").text

    laptop = {"DATABASE_URL": "", "STEPMARK_STORAGE_URL": "", "STEPMARK_HOME": str(site.folder / "laptop")}
    server = {"DATABASE_URL": site.new_database("moved"), "STEPMARK_STORAGE_URL": "s3://lab/moved"}
    server["STEPMARK_HOME"] = str(site.folder / "moved")
    site.run("web", "stepmark", "restore", "first.zip", **laptop)
    site.run("web", "stepmark", "backup", "second.zip", **laptop)
    site.run("web", "stepmark", "restore", "second.zip", **server)
    [restored] = {
        site.run("web", "stepmark", "export", "--project", "p", **place) for place in (laptop, server)
    }
    assert set(before.splitlines()) <= set(restored.splitlines()) <= set(after.splitlines())
    assert before != after

    rows = write_rows(site.folder / "more.jsonl", sums(1, 9000))
    site.run("web", "stepmark", "import", rows, "--project", "m", **server)
    assert (
        json.loads(site.run("web", "stepmark", "score", "--project", "m", "--json", **server))["scored"] >= 1
    )
