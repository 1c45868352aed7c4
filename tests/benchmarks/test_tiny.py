"""Every benchmark still runs. They are found by their files, so none is left out. Nothing is timed."""

import os
import pkgutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from huggingface_hub import snapshot_download

from tests.needs import ROOT, missing, shared_data

FOLDER = ROOT / "benchmarks"
# Modules that benchmarks use. Every other one is a benchmark.
HELPERS = {"commands", "release", "sites", "trl_epoch"}
BENCHMARKS = sorted({module.name for module in pkgutil.iter_modules([FOLDER])} - HELPERS)
# It is meant for PostgreSQL, so CI runs it in that pass alone.
ON_POSTGRESQL = {"team"}
DOWNLOADS = {
    "agents": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "real_data": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "scoring": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "training": "EleutherAI/pythia-70m",
}


def source(name):
    return (FOLDER / f"{name}.py").read_text()


@pytest.mark.parametrize("name", BENCHMARKS)
def test_it_has_the_tiny_flag(name):
    assert "argument_parser(" in source(name), "Use benchmarks.argument_parser, and give --tiny a meaning."
    assert ".tiny" in source(name)


@pytest.mark.parametrize("name", sorted(HELPERS))
def test_no_benchmark_passes_for_a_helper(name):
    assert any(name in source(benchmark) for benchmark in BENCHMARKS)
    assert "ArgumentParser" not in source(name)
    assert "argument_parser" not in source(name)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in ON_POSTGRESQL else pytest.mark.one_stack) for name in BENCHMARKS],
)
def test_it_runs_at_a_tiny_size(name, tmp_path):
    shared_data("samples")
    if name == "training" and not find_spec("trl"):
        missing("needs trl, from the dev extra")
    if model := DOWNLOADS.get(name):
        try:
            snapshot_download(
                model, allow_patterns=["*.json", "*.txt", "*.safetensors"], ignore_patterns=["*/*"]
            )
        except OSError as error:
            missing(f"needs to download {model}: {error}")
    environment = {**os.environ, "STEPMARK_HOME": str(tmp_path)}
    environment.pop("DJANGO_SETTINGS_MODULE", None)
    if name not in ON_POSTGRESQL:
        environment |= {"DATABASE_URL": "", "REDIS_URL": ""}
    command = [sys.executable, "-m", f"benchmarks.{name}", "--tiny"]
    done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert any(map(str.isdigit, done.stdout))
