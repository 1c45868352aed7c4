import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from random import Random
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection

from annotation.domain.exchange import releases
from annotation.domain.labeling import review
from annotation.domain.people import tokens
from annotation.domain.runtime.backups import layout, restoring, writing
from annotation.models import Project, User
from rewardmodel import Progress
from rewardmodel.core.errors import Refusal
from rewardmodel.formats.writing import Output
from tests.world import World, sums

ODD = {"note": "π\u0000\ud800", "b": 1e400, "a": 2**70}


@pytest.fixture
def world(transactional_db, tmp_path, settings):
    settings.MEDIA_ROOT = tmp_path / "files"
    world = World(tmp_path)
    world.load(
        [*sums(3, **ODD), *sums(1), *sums(1, 5, ratings=[-1], step_scores=[0.1] * 3), {}], skip_bad_rows=True
    )
    world.make_gold(1, "screening")
    world.batch(overlap=2).assignees.add(world.labeler, world.teammate)
    label = world.label(world.labeler, comment="Ünï")
    review.accept(world.admin, label.solution, label.pk, label.pk)
    world.take(world.teammate)
    releases.start(world.admin, "v1", releases.Options())
    world.run_queued()
    return world


def backed_up(path, **options):
    with path.open("wb") as file:
        return writing.write(file, Progress(), **options)


def emptied(settings):
    call_command("flush", interactive=False)
    shutil.rmtree(settings.MEDIA_ROOT)


def everything(world, settings):
    tables = {
        name: repr(list(table.objects.order_by("pk").values())) for name, table in layout.tables(apps).items()
    }
    files = {path: path.read_bytes() for path in settings.MEDIA_ROOT.rglob("*") if path.is_file()}
    return tables, files, [world.exported(format) for format in Output]


def test_every_row_and_file_comes_back_and_work_goes_on(world, settings, tmp_path):
    world.train()
    api = world.api(world.teammate)
    assert backed_up(tmp_path / "all.zip")["missing"] == []
    before = everything(world, settings)
    emptied(settings)
    restoring.restore(tmp_path / "all.zip", Progress())
    assert everything(world, settings) == before
    assert api.submit(api.next().json()["lease"], [-1]).json() == {"counted": True}
    assert world.run("score")["scored"] > 0


def test_what_is_stored_during_a_backup_is_in_none_of_its_tables(world, tmp_path):
    def add():
        tokens.new(User.objects.create(username=f"late-{User.objects.count()}"))
        connection.close()

    class Meanwhile(Progress):
        def advance(self, *_):
            with ThreadPoolExecutor(1) as other:
                other.submit(add).result(30)

    with (tmp_path / "all.zip").open("wb") as file:
        writing.write(file, Meanwhile())
    with ZipFile(tmp_path / "all.zip") as archive:
        tables = json.loads(archive.read("manifest.json"))["tables"]
    assert (tables["annotation_user"]["rows"], tables["knox_authtoken"]["rows"]) == (4, 0)
    assert User.objects.count() > 10


def test_a_lost_file_stops_a_backup_unless_it_is_allowed_and_is_named_again_on_restoring(
    world, settings, tmp_path
):
    name = (file := world.project.releases.get().file).name
    file.storage.delete(name)
    with pytest.raises(Refusal, match=name):
        backed_up(tmp_path / "all.zip")
    backed_up(tmp_path / "all.zip", allow_missing=True)
    emptied(settings)
    assert restoring.restore(tmp_path / "all.zip", Progress())["missing"] == [name]


def test_a_restore_overwrites_nothing(world, tmp_path):
    backed_up(tmp_path / "all.zip")
    with pytest.raises(Refusal, match="overwrites nothing"):
        restoring.restore(tmp_path / "all.zip", Progress())


def rewritten(path, **changes):
    with ZipFile(path) as whole, ZipFile(changed := path.with_stem("changed"), "w") as archive:
        for name in whole.namelist():
            content = whole.read(name)
            archive.writestr(
                name, json.dumps(json.loads(content) | changes) if name == layout.MANIFEST else content
            )
    return changed.read_bytes()


def test_a_damaged_or_later_file_is_refused_and_leaves_nothing(world, settings, tmp_path):
    backed_up(path := tmp_path / "all.zip")
    emptied(settings)
    whole = path.read_bytes()
    with ZipFile(path) as archive:
        middles = [
            e.header_offset + 50 + len(e.filename) + e.compress_size // 2
            for e in archive.infolist()
            if e.compress_size > 100
        ]
    cases = [(whole[:i] + bytes([whole[i] ^ 16]) + whole[i + 1 :], "damaged") for i in middles]
    cases += [
        (content, "damaged")
        for content in (b"", whole[:-30], whole[: len(whole) // 2], Random(0).randbytes(999))
    ]
    cases += [
        (rewritten(path, files=["releases/absent.zip"]), "damaged"),
        (rewritten(path, format=2), "later release"),
        (rewritten(path, migrations=[["annotation", "0999_later"]]), "later release"),
    ]
    for content, cause in cases:
        path.write_bytes(content)
        with pytest.raises(Refusal, match=cause):
            restoring.restore(path, Progress())
    assert (Project.objects.exists(), settings.MEDIA_ROOT.exists()) == (False, False)
