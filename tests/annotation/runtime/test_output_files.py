import os
import stat

import pytest
from django.core.management import call_command

from annotation.domain.runtime.backups import writing
from annotation.management.files import written
from rewardmodel.core.errors import Refusal


@pytest.fixture
def good(tmp_path):
    """An earlier file, in a folder of its own, with a link to it from outside."""
    path = tmp_path / "kept" / "monday.zip"
    path.parent.mkdir()
    path.write_bytes(b"good")
    (tmp_path / "latest.zip").symlink_to(path)
    return path


def test_a_backup_that_fails_through_a_link_leaves_the_good_one(db, good, tmp_path, monkeypatch):
    def fail(file, *_):
        file.write(b"half")
        raise Refusal("A file is lost.")

    monkeypatch.setattr(writing, "write", fail)
    monkeypatch.setattr(os, "umask", lambda mask: 0)
    with pytest.raises(SystemExit, match="A file is lost"):
        call_command("backup", tmp_path / "latest.zip")
    assert (good.read_bytes(), list(good.parent.iterdir())) == (b"good", [good])


def test_a_link_stays_a_link_and_a_private_file_stays_private(good, tmp_path):
    good.chmod(0o600)
    with written(tmp_path / "latest.zip") as file:
        file.write(b"new")
    assert (tmp_path / "latest.zip").is_symlink()
    assert (good.read_bytes(), stat.S_IMODE(good.stat().st_mode)) == (b"new", 0o600)


def test_of_two_writers_of_one_name_the_last_to_end_leaves_its_whole_file(good):
    with written(good) as slow:
        slow.write(b"slow, ")
        with written(good) as quick:
            quick.write(b"a quick and longer one")
        assert good.read_bytes() == b"a quick and longer one"
        slow.write(b"whole")
    assert (good.read_bytes(), list(good.parent.iterdir())) == (b"slow, whole", [good])


def test_what_a_killed_writer_left_goes_after_a_day(good):
    old, recent, other = (good.with_name(f"monday.zip.{n}.partial") for n in ("0a1b2c3d", "12345678", "mine"))
    for path in (old, recent, other):
        path.touch()
    for path in (old, other):
        os.utime(path, (0, 0))
    with written(good):
        pass
    assert set(good.parent.iterdir()) == {good, recent, other}


def test_an_open_descriptor_is_written_in_place(good):
    with good.open("rb+") as held:
        with written(good.parent / f"/dev/fd/{held.fileno()}") as file:
            file.write(b"new")
        assert held.read() == b"new"
