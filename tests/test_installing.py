"""What `make`, the image and the workflow do before any of the product runs."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from annotation.site.platforms import obstacle
from tests.needs import ROOT, missing, shared_data


@pytest.mark.parametrize(
    ("platform", "said"),
    [
        (("Linux", "x86_64", "2.36", "3.11.7"), "^$"),
        (("Linux", "aarch64", "2.28", "3.13.0"), "^$"),
        (("Darwin", "arm64", "14.5", "3.12.1"), "^$"),
        (("Linux", "x86_64", "2.36", "3.9.2"), "Python 3.11"),
        (("Linux", "x86_64", "", "3.12.1"), "Alpine"),
        (("Linux", "armv7l", "2.36", "3.11.2"), "armv7l"),
        (("Darwin", "x86_64", "14.5", "3.12.1"), "Apple silicon"),
        (("Windows", "AMD64", "", "3.12.1"), "WSL 2"),
    ],
)
def test_a_platform_that_cannot_work_is_told_why(platform, said):
    assert re.search(said, obstacle(*platform))


def test_make_checks_the_platform_first_and_leaves_the_package_index_only_when_asked(tmp_path):
    if not shutil.which("make"):
        missing("needs make")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    plain, small = (
        subprocess.check_output(["make", "--silent", "--dry-run", "run", choice], cwd=tmp_path, text=True)
        for choice in ("TORCH=", "TORCH=cpu")
    )
    assert "platforms.py" in plain.splitlines()[0]
    assert not re.search("--quiet|--index|--extra-index|--torch-backend", plain)
    assert re.search(r"--torch-backend cpu.*pip install .* -e \.", small, re.DOTALL)


def test_the_image_installs_every_dependency_before_it_copies_the_code():
    before, _, _ = (ROOT / "Dockerfile").read_text().partition("COPY . ")
    listing = re.search(r'RUN (python -c ".*") > requirements.txt', before)[1].replace("python", "$0", 1)
    listed = subprocess.check_output(["sh", "-c", listing, sys.executable], cwd=ROOT, text=True)
    assert (
        listed.splitlines() == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    assert "-r requirements.txt" in before


def test_missing_data_fails_in_ci_unless_the_workflow_has_none_to_give(monkeypatch):
    monkeypatch.setenv("CI", "true")
    for stated, outcome in (("false", pytest.fail), ("true", pytest.skip)):
        monkeypatch.setenv("WITHOUT_TEST_DATA", stated)
        with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as raised:
            shared_data("absent")
        assert raised.type is outcome.Exception
