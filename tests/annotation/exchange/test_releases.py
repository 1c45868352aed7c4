import hashlib
import io
import json
import uuid
import zipfile

import pytest

from annotation.domain.core.errors import Conflict
from annotation.domain.exchange import releases
from rewardmodel.core.errors import Refusal
from tests.needs import shared_data
from tests.world import sums


def freeze(world, name="v1", **options):
    releases.start(world.admin, name, releases.Options(**options))
    world.run_queued()
    return world.client(world.admin).get(world.url("download-release", name)).getvalue()


def test_a_release_has_its_splits_checksums_and_card_and_never_changes(world):
    world.load(sums(3))
    world.load(sums(1, 5, ratings=[-1], generator="<b>g|1"), split="test")
    world.batch(overlap=2)
    for member in (world.labeler, world.teammate):
        world.label(member, [1, -1])
    frozen = freeze(world, license="mit", credit="Problems by the school.", labeler=None)
    archive = zipfile.ZipFile(io.BytesIO(frozen))
    files = {name: archive.read(name) for name in archive.namelist()}
    assert set(files) == {"README.md", "SHA256SUMS", "data/train.jsonl", "data/test.jsonl"}
    for split in ("train", "test"):
        data = files[f"data/{split}.jsonl"]
        assert data.decode() == world.exported(split=split)
        assert f"{hashlib.sha256(data).hexdigest()}  data/{split}.jsonl\n" in files["SHA256SUMS"].decode()
    card = files["README.md"].decode()
    for fact in (
        "license: mit",
        "| data/train.jsonl | 2 | 1 |",
        "2 positive, 0 neutral, 3 negative",
        "as pseudonyms: 2.",
        "Of them 100% put the first error",
        "| Made in this project | People | 2 |",
        r"| \<b\>g\|1 | 1 |",
        "- Problems by the school.",
    ):
        assert fact in card
    assert "Problems by the school." in world.client(world.admin).get(world.url("release", "v1")).text

    world.label(world.labeler)
    assert world.api(world.admin).get("releases/v1/download").getvalue() == frozen
    with pytest.raises(Conflict, match="never changes"):
        freeze(world)


def test_the_card_counts_gold_answers_unless_they_are_left_out(world):
    world.make_gold(1, "screening")
    world.configure(screening_size=1)
    world.load(sums(1, ratings=[1]))
    world.label(world.labeler)
    freeze(world, "with")
    freeze(world, "without", without_quality_control=True)
    cards = world.project.releases.order_by("pk").values_list("card", flat=True)
    assert ["screening questions: 1." in card for card in cards] == [True, False]


def test_no_name_of_a_labeler_is_in_a_release(world):
    world.load(sums(1))
    world.batch()
    world.label(world.labeler)
    world.load([world.export()[0] | {"labeler": "ada@example.org"}] * 2)
    for name, labeler in (("v1", None), ("v2", world.labeler.user.username)):
        archive = zipfile.ZipFile(io.BytesIO(freeze(world, name, labeler=labeler)))
        everything = b"".join(map(archive.read, archive.namelist())).decode()
        assert ("ada@" in everything, world.labeler.user.username in everything) == (False, False)
        names = {uuid.UUID(json.loads(line)["labeler"]) for line in archive.open("data/train.jsonl")}
        assert len(names) == (1 if labeler else 2)


@pytest.mark.parametrize("format", ["prm800k", "trl", "processbench", "math-shepherd"])
def test_the_datasets_library_opens_a_release(world, load_dataset, format):
    world.configure(grades_answers=False)
    world.load(shared_data("prm800k/phase2.jsonl"))
    world.load(
        list(map(json.loads, shared_data("prm800k/phase1.jsonl").read_text().splitlines()[:12])), "test"
    )
    zipfile.ZipFile(io.BytesIO(freeze(world, format=format))).extractall(world.folder / "release")
    loaded = load_dataset(str(world.folder / "release"))
    assert loaded.num_rows == world.project.releases.get().records
    assert all(loaded.num_rows.values())


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [("../v1", {}, "letters, digits"), ("v1", {"format": "csv"}, "one of the formats"), ("v1", {}, "empty")],
)
def test_a_release_that_cannot_be_made_is_refused_at_once(world, name, options, message):
    with pytest.raises(Refusal, match=message):
        releases.start(world.admin, name, releases.Options(**options))


@pytest.mark.parametrize("options", [{"format": "processbench"}, {"resolved": True}])
def test_the_card_counts_only_the_labels_that_are_in_the_files(world, options):
    world.load(sums(1, ratings=[1, -1], labeler="ann"))
    # ProcessBench has no row for the first, and a resolved release has one row for two that agree.
    other = sums(1, 1, ratings=[1]) if "format" in options else sums(1, ratings=[1, -1])
    world.load([row | {"labeler": "bob"} for row in other])
    freeze(world, **options)
    release = world.project.releases.get()
    assert release.records == {"train": 1, "test": 0}
    for fact in ("1 positive, 0 neutral, 1 negative", "as pseudonyms: 1.", "| Not stated | 1 |"):
        assert fact in release.card
