"""Signing in, the audit log, and what a web user cannot make a worker do."""

from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from annotation.domain.core import storage
from annotation.domain.core.errors import Conflict
from annotation.domain.exchange import releases
from annotation.domain.jobs import worker_status
from annotation.domain.labeling import review
from annotation.domain.learning import external_models, registry, training
from annotation.models import Worker
from rewardmodel.core.errors import Refusal
from tests.world import PASSWORD, sums


def sign_in(member, password, **where):
    return Client().post("/sign-in/", {"username": member.user.username, "password": password}, **where)


def test_five_wrong_passwords_lock_that_name_from_that_address_for_a_while(world):
    assert [sign_in(world.labeler, "guess").status_code for _ in range(5)] == [200] * 4 + [429]
    locked = sign_in(world.labeler, PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.9")
    assert (locked.status_code, "Wait 10" in locked.text) == (429, True)
    assert sign_in(world.teammate, PASSWORD).status_code == 302
    assert sign_in(world.labeler, PASSWORD, REMOTE_ADDR="192.0.2.1").status_code == 302
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=11))
    assert sign_in(world.labeler, PASSWORD).status_code == 302


def test_behind_the_proxy_only_the_address_that_it_added_counts(world, settings):
    settings.PUBLIC_URL = "https://labels.example.org"
    for i in range(5):
        last = sign_in(world.labeler, "guess", HTTP_X_FORWARDED_FOR=f"192.0.2.{i}, 192.0.2.77")
    assert last.status_code == 429
    assert sign_in(world.labeler, PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.78").status_code == 302


@pytest.mark.parametrize("name", ["a" * 300, "nul\x00", ""])
def test_an_impossible_name_gets_the_form_again(db, name):
    assert Client().post("/sign-in/", {"username": name, "password": "guess"}).status_code == 200


def test_pages_allow_no_inline_script_no_other_site_and_no_frame(world):
    policy = world.client(world.labeler).get(world.url("label")).headers["Content-Security-Policy"]
    assert set(policy.split("; ")) == {
        "default-src 'self'",
        "style-src-attr 'unsafe-inline'",
        "base-uri 'none'",
        "form-action 'self'",
        "frame-ancestors 'none'",
    }


def test_the_audit_log_says_who_did_what_in_its_own_project(world, elsewhere):
    number = world.load(sums(2))["import"]
    world.batch()
    label, admin = world.label(world.labeler), world.client(world.admin)
    first, second = (world.project.model_versions.create() for _ in range(2))
    admin.post(world.url("member", world.teammate.pk), {"role": "researcher"})
    admin.get(world.url("export"), {"format": "trl", "split": "train", "neutral": "positive"}).getvalue()
    releases.start(world.admin, "v1", releases.Options())
    world.run_queued()
    world.api(world.admin).get("releases/v1/download").getvalue()
    review.reject(world.admin, label.solution, label.pk, "<b>No</b>")
    registry.promote(first)
    world.api(world.researcher).post(f"models/{second.pk}/promote")
    admin.post(world.url("member", world.admin.pk), {"role": "labeler"})
    assert [(event.by, event.text) for event in world.project.events.order_by("pk")] == [
        (None, f"Imported 0.jsonl as import {number}. Added 2 problems, 2 solutions and 0 labels."),
        (None, "Opened batch 1 for everyone. Picks: 2, uniform."),
        (world.admin.user, "Changed the role of sums-teammate from labeler to researcher."),
        (world.admin.user, "Exported trl. Split: train."),
        (world.admin.user, "Froze the release v1."),
        (world.admin.user, "Downloaded the release v1."),
        (world.admin.user, f"Rejected every label on solution {label.solution_id}. <b>No</b>"),
        (None, f"Promoted {first}."),
        (world.researcher.user, f"Promoted {second}."),
    ]
    rulings = admin.get(world.url("audit"), {"kind": "ruling"}).text
    assert ("&lt;b&gt;No" in rulings, "Promoted" in rulings) == (True, False)
    assert "Promoted" not in elsewhere.client(elsewhere.admin).get(elsewhere.url("audit")).text


@pytest.mark.parametrize(
    "start",
    [
        lambda world: external_models.start(world.researcher, "private/model", ""),
        lambda world: training.start(world.project, training.Recipe(base_model="private/model"), None),
    ],
)
def test_a_hub_name_that_is_a_folder_only_on_the_worker_is_not_read(world, monkeypatch, tmp_path, start):
    world.load(sums(1, ratings=[-1]))
    start(world)
    (tmp_path / "private/model").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(Refusal, match="Folders need the command"):
        world.run_queued()


def test_a_model_that_is_damaged_in_the_storage_never_gets_a_folder(settings, tmp_path):
    settings.MEDIA_ROOT, checksums = tmp_path / "bucket", {}
    with storage.new_folder("models/1", checksums) as folder:
        (folder / "weights").write_text("whole")
    settings.STORAGES = {
        "default": {**settings.STORAGES["default"], "OPTIONS": {"location": settings.MEDIA_ROOT}}
    }
    settings.MEDIA_ROOT = tmp_path / "copies"
    (tmp_path / "bucket/models/1/weights").write_text("half")
    with pytest.raises(Conflict, match="damaged"):
        storage.fetched_folder("models/1", checksums, "model 1")
    assert not list(settings.MEDIA_ROOT.glob("models/*"))


def test_the_jobs_page_counts_what_waits_and_says_when_no_worker_is_alive(world, elsewhere):
    job = training.TRAIN.enqueue(world.project, training.TrainingRequest(training={}))
    training.TRAIN.enqueue(elsewhere.project, training.TrainingRequest(training={}))
    client = world.client(world.researcher)

    def warnings():
        pages = [client.get(url).text for url in (world.url("jobs"), world.url("job", job.pk))]
        assert "1 waiting</b>, and 1 of other projects" in pages[0]
        return [page.count("No worker is alive") for page in pages]

    worker_status.beat(worker_status.DUTIES)
    assert warnings() == [0, 0]
    Worker.objects.filter(duty="models").update(seen_at=F("seen_at") - timedelta(minutes=1))
    assert warnings() == [1, 1]
