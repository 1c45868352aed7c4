"""What the site says of the machine, and a base that saves a subfolder."""

import io
import json
import zipfile
from unittest.mock import patch

import pytest
from django.core.management import call_command
from transformers import AutoTokenizer

from annotation.domain.core import storage
from annotation.domain.jobs import worker_status
from annotation.domain.learning import score_sources
from annotation.management import diagnosis
from rewardmodel import Scorer
from tests.rewardmodel.network.bases import save_base
from tests.world import sums


def test_the_retrain_page_says_what_each_worker_trains_on(world):
    def page():
        return world.client(world.researcher).get(world.url("train")).text

    assert "No worker is alive to train" in page()
    worker_status.beat(["models"], "CPU. No NVIDIA GPU was found.")
    assert '<p class="muted">The worker on' in page()
    worker_status.beat(["models"], "CPU. The A10 has driver 550.")
    assert '<p class="notice warning">The worker on' in page()
    assert "trains on its CPU. The A10 has driver 550." in page()


def test_doctor_makes_every_check_whichever_fail(db, settings, capsys, monkeypatch, tmp_path):
    call_command("doctor", "--json")
    sound = json.loads(capsys.readouterr().out)
    assert (sound["ok"], sound["database"]["status"], sound["storage"]["status"]) == (True, "ok", "ok")
    assert not list(settings.MEDIA_ROOT.glob("doctor-*"))

    settings.SANDBOX, settings.SERVERS = "true", ["http://localhost:8001/v1"]
    monkeypatch.setattr(diagnosis, "IN_A_CONTAINER", tmp_path)
    monkeypatch.setattr("annotation.domain.core.disk.MIN_FREE_BYTES", 10**18)
    with pytest.raises(SystemExit, match="failed: disk, sandbox"):
        call_command("doctor")
    assert "The machine around it is host.docker.internal" in capsys.readouterr().out


def test_a_base_with_two_chat_templates_is_stored_and_downloaded_whole(world, tmp_path, settings):
    base = save_base(tmp_path / "base")
    tokenizer = AutoTokenizer.from_pretrained(base)
    tokenizer.chat_template = {"default": "{{ messages }}", "tool_use": "{{ tools }}"}
    tokenizer.save_pretrained(base)
    world.load(sums(2, ratings=[1, 1, -1]))
    model = world.project.model_versions.get(pk=world.run("train", training={"base_model": base})["model"])

    assert "additional_chat_templates/tool_use.jinja" in model.files
    download = world.client(world.researcher).get(world.url("download-model", model.pk))
    names = zipfile.ZipFile(io.BytesIO(download.getvalue())).namelist()
    assert {name.partition("/")[2] for name in names} >= set(model.files)

    # As another machine fetches it from a bucket.
    stored, settings.MEDIA_ROOT = settings.MEDIA_ROOT, tmp_path / "elsewhere"
    with patch.object(storage, "opened", lambda name, what: (stored / name).open("rb")):
        assert Scorer(score_sources.fetched(model)).kind == "prm"
