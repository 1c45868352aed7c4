"""Deleting projects and models. Tables are found through Django's relations, so a new one is covered too."""

import io
import json
import shutil
from datetime import timedelta
from unittest.mock import patch

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from annotation.domain.core import project_files, project_tables, projects, storage
from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.exchange import importing, previewing, releases
from annotation.domain.housekeeping import disk_usage, model_deletion, project_deletion
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import review
from annotation.domain.learning import registry, score_sources
from annotation.domain.loop import loop_policy
from annotation.domain.people import team
from annotation.domain.runtime import demo, job_catalog, job_runner
from annotation.domain.runtime.backups import layout, restoring, writing
from annotation.domain.webhooks import managing
from annotation.models import Job, ModelVersion, Project, Role, Snapshot, Solution
from rewardmodel import Progress
from rewardmodel.core.errors import Refusal
from tests.world import World, execute, sums

# Every other table holds rows of projects.
OF_THE_INSTALLATION = {
    "user", "user_groups", "user_user_permissions", "identity", "sentform", "worker",
    "projectdeletion", "projectdeletion_admins",
}  # fmt: skip


@pytest.fixture(autouse=True)
def _own_folders(settings, tmp_path):
    settings.HOME, settings.MEDIA_ROOT = tmp_path / "home", tmp_path / "home" / "files"
    settings.HOME.mkdir()
    settings.WEBHOOK_HOSTS = ["http://127.0.0.1:1"]


def stored_model(world, snapshot_name="a", **fields):
    """A trained model's rows and files, without the training."""
    project, name = world.project, f"snapshots/{world.project.pk}/{snapshot_name}.jsonl"
    snapshot = Snapshot(project=project, file=name, counts={})
    if not snapshot.file.storage.exists(name):
        snapshot.file.storage.save(name, ContentFile("labels"))
    snapshot.save()
    folder = f"models/{project.pk}/{snapshot.pk}"
    model = ModelVersion(project=project, snapshot=snapshot, folder=folder, **fields)
    with storage.new_folder(folder, model.files) as draft:
        (draft / "model.safetensors").write_bytes(b"0" * 5000)
    model.save()
    model.scores.create(solution=world.solutions()[0], score=0.5)
    return model


def furnish(world):
    rows = [*sums(4), *sums(1), *sums(2, 5, ratings=[-1], step_scores=[0.1] * 3), {}]
    world.load(rows, skip_bad_rows=True)
    world.make_gold(1, "hidden")
    world.batch(overlap=2).assignees.add(world.labeler, world.teammate)
    label = world.label(world.labeler)
    review.accept(world.admin, label.solution, label.pk, label.pk)
    world.gold_is_next(world.teammate)
    world.take(world.teammate)
    first = stored_model(world)
    first.snapshot.omitted.add(label)
    registry.promote(stored_model(world, warm_start=first))
    world.project.evaluations.create(model=first, report={})
    rubric = world.project.judges.create(name="critic").rubrics.create(stored_settings={})
    rubric.calls.create(solution=label.solution, annotation=label)
    rubric.calls.create()
    accepted = world.project.acceptances.create(max_error=0.1, confidence=0.9, judges=[], judged=1, audited=1)
    accepted.labels.add(label)
    releases.start(world.admin, "v1", releases.Options())
    world.run_queued()
    importing.start_upload(previewing.PREVIEW_IMPORT, world.admin, ContentFile("", "a"), importing.Options())
    team.invite(world.admin, Role.LABELER)
    managing.send_test(managing.add(world.admin, "http://127.0.0.1:1/", ["job.failed"]))
    (cache := score_sources.workspace(world.project)).mkdir(parents=True)
    (cache / "features").write_bytes(b"0" * 300)
    return world


def everything(settings):
    tables = {
        name: repr(list(table._base_manager.order_by("pk").values()))
        for name, table in layout.tables(apps).items()
        if table._meta.app_label == "annotation" and table._meta.model_name not in OF_THE_INSTALLATION
    }
    return tables, {path: path.read_bytes() for path in settings.HOME.rglob("*") if path.is_file()}


def exports(world):
    return [world.exported(format) for format in ("prm800k", "native", "trl")]


def command(*arguments, answer=""):
    with patch("sys.stdin", io.StringIO(answer)), patch("annotation.site.database.prepare"):
        call_command(*arguments, "--json", stdout=(out := io.StringIO()))
    return json.loads(out.getvalue())


def as_a_worker_would():
    for job in Job.objects.filter(kind="delete-project", state="queued"):
        execute(job_queue.claim(job.pk))
    project_deletion.sweep()


def test_every_table_is_either_the_installations_or_leads_to_a_project():
    ours = set(apps.get_app_config("annotation").get_models(include_auto_created=True))
    others = ours - {Project, *project_tables.tables()}
    assert {table._meta.model_name for table in others} == OF_THE_INSTALLATION
    assert set(project_tables.deletion_order().tables) == set(project_tables.tables())


def test_a_deleted_project_leaves_no_row_and_no_file_and_its_neighbour_is_untouched(
    elsewhere, tmp_path, settings
):
    furnish(elsewhere)
    before = everything(settings), exports(elsewhere)
    world = furnish(World(tmp_path))
    world.join(elsewhere.labeler.user.username)
    (settings.MEDIA_ROOT / f"models/{world.project.pk}/new-killed.partial").mkdir()
    (settings.MEDIA_ROOT / f"models/{world.project.pk}/new-killed.partial/draft").write_text("half")
    client, api = world.client(world.admin), world.api(world.teammate)
    lease = api.next().json()["lease"]

    assert "not the name" in client.post(world.url("delete-project"), {"confirm": "Elsewhere"}).text
    page = client.post(world.url("delete-project"), {"confirm": "sums"}, follow=True)
    assert "Waiting for a worker" in page.text
    assert (client.get(world.url("home")).status_code, api.submit(lease, [-1]).status_code) == (404, 404)
    as_a_worker_would()

    connection.check_constraints()
    assert (everything(settings), exports(elsewhere)) == before
    log = client.get("/storage/").text
    assert ("All gone" in log, "sums-admin</td>" in log) == (True, True)
    assert "Deleted projects" not in elsewhere.client(elsewhere.admin).get("/storage/").text


def test_the_name_is_free_at_once_and_the_last_projects_admin_can_start_again(world):
    world.load(sums(2))
    project_deletion.start(world.project, world.admin.user)
    with pytest.raises(NotFound, match="Importing a file creates one"):
        projects.find("Sums")
    assert world.client(world.admin).post("/new-project/", {"name": "Sums"}).url == world.url("home")
    as_a_worker_would()
    assert (Project.objects.get().slug, Solution.objects.exists()) == ("sums", False)
    assert world.client(world.labeler).get(world.url("home")).status_code == 404


class Killed(BaseException):
    pass


def test_the_scheduler_finishes_a_deletion_that_dies_again_and_again(elsewhere, tmp_path, settings):
    before = everything(settings)
    project = furnish(World(tmp_path)).project
    project_deletion.begin(project, None)

    class DiesAfterOneChunk(Progress):
        chunks = 0

        def advance(self, stage, done=0, total=0):
            self.chunks += stage == "Deleting the rows"
            if self.chunks > 2:
                raise Killed

    deaths, now = 0, timezone.now()
    while project_deletion.unfinished():
        now += timedelta(minutes=2)
        with patch("django.utils.timezone.now", return_value=now):
            job_queue.recover_stale()
            project_deletion.sweep()
            for job in Job.objects.filter(kind="delete-project", state="queued"):
                try:
                    job_runner.execute(job_queue.claim(job.pk), DiesAfterOneChunk())
                except Killed:
                    deaths += 1
        connection.check_constraints()
        assert deaths < 100
    assert deaths > job_queue.MAX_ATTEMPTS
    assert everything(settings) == before


def test_a_backup_of_a_half_deleted_project_is_whole_and_the_deletion_goes_on_after_a_restore(
    transactional_db, tmp_path, settings
):
    neighbour, doomed = furnish(World(tmp_path, "Neighbour")), furnish(World(tmp_path))
    before = exports(neighbour)
    project_deletion.start(doomed.project, doomed.admin.user)
    for name in project_files.stored(doomed.project):
        storage.delete(name)
    with (tmp_path / "all.zip").open("wb") as file:
        assert writing.write(file, Progress())["missing"] == []
    call_command("flush", interactive=False)
    shutil.rmtree(settings.MEDIA_ROOT)
    restoring.restore(tmp_path / "all.zip", Progress())
    as_a_worker_would()
    assert (Project.objects.get(), exports(neighbour)) == (neighbour.project, before)
    assert (neighbour.project.promoted_model.path / "model.safetensors").exists()


def test_a_backup_that_a_deletion_overtakes_says_so(world, tmp_path):
    furnish(world)

    class Meanwhile(Progress):
        def advance(self, stage, done=0, total=0):
            if stage == "Copying the files" and not done:
                project_deletion.start(world.project, world.admin.user)
                as_a_worker_would()

    with pytest.raises(Refusal, match="Take it again"):
        writing.write(io.BytesIO(), Meanwhile())


def test_the_command_says_what_would_go_and_asks(transactional_db, tmp_path, capsys):
    World(tmp_path).load(sums(3))
    for answer in ("", "no\n"):
        with pytest.raises(SystemExit, match="Nothing was changed"):
            command("delete-project", "--project", "Sums", answer=answer)
        assert "problems: 3, solutions: 3" in capsys.readouterr().err
    assert command("delete-project", "--project", "Sums", answer="y\n")["project"] == "sums"
    assert not Project.objects.exists()
    with pytest.raises(SystemExit, match="no project"):
        command("delete-project", "--project", "Sums", "--yes")


def test_the_command_finishes_its_earlier_deletion_and_spares_a_new_project_of_that_name(
    transactional_db, tmp_path
):
    old = World(tmp_path)
    project_deletion.begin(old.project, None)
    old.start("delete-project", inline=True)
    new = World(tmp_path)
    assert command("delete-project", "--project", "Sums", "--yes")["resumed"]
    assert Project.objects.get() == new.project


def test_a_worker_on_another_machine_forgets_its_copies_of_a_deleted_project(world, elsewhere):
    project_deletion.start(world.project, world.admin.user)
    as_a_worker_would()
    gone, kept = (score_sources.workspace(each.project) for each in (world, elsewhere))
    for folder in (gone, kept):
        folder.mkdir(parents=True)
    project_deletion.forget_local_copies()
    assert (gone.exists(), kept.exists()) == (False, True)


def test_disk_usage_counts_a_projects_own_files_and_rows(world, elsewhere):
    furnish(world)
    elsewhere.load(sums(500, note="x" * 2000))
    ours, theirs = disk_usage.of(world.project), disk_usage.of(elsewhere.project)
    release = world.project.releases.get().size
    assert [ours[part] for part in ("models", "snapshots", "releases", "caches")] == [10_000, 6, release, 300]
    assert ours["database"] < 100_000
    assert 500 * 2000 < theirs.pop("database") < 500 * 3000
    assert set(theirs.values()) == {0}


def test_a_model_goes_with_its_scores_and_files_and_leaves_a_shared_snapshot_file(world, settings):
    world.load(sums(2, ratings=[1, -1]))
    before = exports(world)
    first, second = stored_model(world), stored_model(world)
    world.project.evaluations.create(model=first, report={})
    client = world.client(world.admin)
    assert "4.9\xa0KB" in client.get(world.url("delete-model", first.pk)).text
    for model, files_left in ((first, 2), (second, 0)):
        job = client.post(world.url("delete-model", model.pk)).url
        world.run_queued()
        assert f"Model {model.pk} is deleted" in client.get(job).text
        assert (len(project_files.stored(world.project)), model.path.exists()) == (files_left, False)
    assert (Snapshot.objects.exists(), world.project.evaluations.exists()) == (False, False)
    assert (world.project.events.filter(kind="deletion").count(), exports(world)) == (2, before)


def test_a_folder_that_a_command_named_is_not_deleted_with_its_model(world, tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    (folder / "config.json").write_text("{}")
    model = world.project.model_versions.create(origin="external", base=str(folder), folder=str(folder))
    model_deletion.start(model, world.admin.user)
    world.run_queued()
    assert (world.project.model_versions.exists(), (folder / "config.json").exists()) == (False, True)


def test_a_model_that_something_needs_stays(world):
    world.load(sums(3, step_scores=[0.5] * 3))
    parent, picker, named, used = (stored_model(world) for _ in range(4))
    registry.promote(promoted := stored_model(world, warm_start=parent))
    world.project.batches.create(generation=1, seed=0, selector=picker)
    loop_policy.save_policy(world.project, loop_policy.Policy(model=named.pk))
    world.start("evaluate", Job.Lane.MODEL, model=promoted.pk, orm=used.pk)
    for model, reason in (
        (registry.find(world.project, "imported"), "imported data"),
        (world.project.model_versions.create(origin="judge", base="critic"), "verdicts"),
        (parent, f"warm start of model {promoted.pk}"),
        (picker, "picked batch 1"),
        (named, "policy"),
        (used, "is using it"),
        (promoted, "promoted model"),
    ):
        with pytest.raises(Conflict, match=reason):
            model_deletion.start(model, world.admin.user)


def test_a_model_that_is_promoted_while_its_deletion_waits_stays(world):
    world.load(sums(1))
    model_deletion.start(model := stored_model(world), world.admin.user)
    registry.promote(model)
    with pytest.raises(Conflict, match="promoted model"):
        world.run_queued()
    assert (world.project.model_versions.get().path / "model.safetensors").exists()


def test_a_models_deletion_that_stops_between_rows_and_files_says_so_and_can_be_run_again(world):
    world.load(sums(1))
    job = model_deletion.start(stored_model(world), world.admin.user)
    with (
        patch.object(storage, "delete", side_effect=OSError("No bucket.")),
        pytest.raises(OSError, match="No"),
    ):
        world.run_queued()
    job.refresh_from_db()
    assert "files may be left" in job_catalog.type_of(job).what_was_kept(job)
    job_catalog.run_again(world.admin, job)
    world.run_queued()
    assert project_files.stored(world.project) == set()


def test_a_demo_that_is_deleted_and_made_again_shows_the_same_passwords(db):
    first, _ = projects.find_or_create(demo.NAME)
    shown = demo.sign_ins(first)
    project_deletion.begin(first, None)
    assert all(shown.values())
    assert demo.sign_ins(projects.find_or_create(demo.NAME)[0]) == shown
