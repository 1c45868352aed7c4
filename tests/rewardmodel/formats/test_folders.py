"""Several files, folders, archives and packed files."""

import bz2
import gzip
import lzma
import shutil

import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers import rows
from tests.rewardmodel.formats.files import read, saved, saved_sheet

PACKINGS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pyarrow.compress(data, "zstd", asbytes=True),
}
TABLE = pyarrow.table({"problem": ["a", "b"]})


def problems(path):
    return [entry.problem for entry in read(path)[0]]


@pytest.mark.parametrize("name", PACKINGS)
def test_each_packing_opens_and_is_held_to_the_limits(tmp_path, monkeypatch, name):
    path, pack = tmp_path / "upload", PACKINGS[name]
    pyarrow.parquet.write_table(TABLE, path)
    for packed in (pack(path.read_bytes()), pack(b"problem\na\n") + pack(b"b\n")):
        path.write_bytes(packed)
        assert problems(path) == ["a", "b"]
    path.write_bytes(pack(b"problem\na\nb\n")[:-6])
    with pytest.raises(Refusal, match=f"{name} file is damaged"):
        read(path)
    monkeypatch.setattr(rows, "ANY_RATIO_UP_TO", 10**5)
    path.write_bytes(pack(b"\n" * 10**6))
    with pytest.raises(Refusal, match="more than 200 times"):
        read(path)


@pytest.mark.parametrize("writer", [pyarrow.ipc.new_file, pyarrow.ipc.new_stream])
def test_arrow(tmp_path, writer):
    path = tmp_path / "upload"
    with writer(str(path), TABLE.schema) as file:
        file.write_table(TABLE)
    assert problems(path) == ["a", "b"]
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(Refusal, match="Arrow file is damaged"):
        read(path)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "shards"
    saved(folder / "part-10.csv", "Question\nd")
    saved(folder / "part-2", [{"problem": "b"}])
    saved(folder / "part-4.jsonl", "")
    saved_sheet(folder / "part-3.xlsx", ["problem"], ["c"])
    (folder / "part-1.jsonl.gz").write_bytes(gzip.compress(b'{"problem": "a"}'))
    saved(folder / "README.md", "# Data")
    saved(folder / "state.json", '{\n "files": 4\n}')
    saved(folder / ".cache" / "old.jsonl", [{"problem": "old"}])
    return folder


@pytest.mark.parametrize("archive", ["", "zip", "gztar"])
def test_a_folder_or_an_archive_reads_as_one_file(folder, archive):
    path = folder.parent / shutil.make_archive(str(folder), archive, folder) if archive else folder
    entries, notes = read(path)
    assert [entry.problem for entry in entries] == ["a", "b", "c", "d"]
    assert "left out: 2 (`README.md`, `state.json`)" in notes


def test_a_file_that_is_named_twice_counts_once(folder):
    assert problems([folder / "part-10.csv", folder]) == ["d", "a", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"problem": "a"}\n{"problem": " "}', "^x.jsonl, line 2: `problem` is empty"),
        ('{"task": "a"}', "^x.jsonl, line 1: `problem` is missing"),
        (
            "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12",
            "^x.jsonl: .*Git LFS pointer",
        ),
    ],
)
def test_a_fault_names_its_file(folder, content, message):
    saved(folder / "x.jsonl", content)
    with pytest.raises(Refusal, match=message):
        read(folder)


def test_a_folder_without_data_and_a_damaged_archive_are_refused(folder, tmp_path):
    with pytest.raises(Refusal, match="has no JSON Lines"):
        read(saved(tmp_path / "empty" / "README.md", "#").parent)
    archive = tmp_path / shutil.make_archive(str(folder), "tar", folder)
    archive.write_bytes(archive.read_bytes()[:-15_000])
    with pytest.raises(Refusal, match="cannot be unpacked"):
        read(archive)


def test_files_that_are_named_after_splits_stay_apart(tmp_path):
    train = saved(tmp_path / "train-00000.jsonl", [{"problem": "a"}, {"problem": "b"}])
    assert {entry.split for entry in read(tmp_path)[0]} == {None}
    test = saved(tmp_path / "test-00000.jsonl", [{"problem": "b"}])
    assert [(e.problem, e.split) for e in read(tmp_path)[0]] == [("b", "test"), ("a", "train"), ("b", "test")]
    assert {entry.split for entry in read([train, test], split="validation")[0]} == {"validation"}
