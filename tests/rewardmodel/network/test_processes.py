"""Two processes on the CPU learn what one does."""

import multiprocessing
import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from rewardmodel.core.errors import Refusal
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings
from tests.needs import ROOT
from tests.rewardmodel.network.bases import Recorder, save_base, verdicts

pytestmark = pytest.mark.slow

ON_EACH_MACHINE = """
import sys
from rewardmodel import TrainingSettings, train
from tests.rewardmodel.network.bases import verdicts
train(verdicts(range(9)), sys.argv[1], TrainingSettings(base_model=sys.argv[2], preset="quick"))
"""


def weights(folder):
    return load_file(folder / "model.safetensors")


def test_two_processes_learn_what_one_does(tmp_path):
    # The last update has one pack, so one process sits it out.
    settings = TrainingSettings(
        base_model=save_base(tmp_path / "base"), preset="full", epochs=3, batch_tokens=200, learning_rate=1e-3
    )
    progress = Recorder()
    one, two = (
        train(
            verdicts(range(9)),
            tmp_path / str(n),
            settings.but(processes=n),
            validation=verdicts(range(10, 45)),
            progress=progress,
        )
        for n in (1, 2)
    )
    assert (two.settings.processes, two.losses) == (2, pytest.approx(one.losses, abs=1e-5))
    assert two.metrics == pytest.approx(one.metrics, abs=1e-4)
    assert one.losses[-1] < one.losses[0] - 0.1
    torch.testing.assert_close(weights(tmp_path / "2"), weights(tmp_path / "1"), atol=1e-4, rtol=0)
    assert sum(line.startswith("Epoch 3") for line in progress.lines) == 2


def test_a_refusal_in_the_processes_reaches_the_caller_and_none_is_left(tmp_path):
    with pytest.raises(Refusal, match="Check its name"):
        train(verdicts([1]), tmp_path, TrainingSettings(base_model=str(tmp_path / "absent"), processes=2))
    assert not multiprocessing.active_children()


def test_accelerates_launcher_can_spread_a_run_over_machines(tmp_path):
    base = save_base(tmp_path / "base")
    (tmp_path / "script.py").write_text(ON_EACH_MACHINE)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def machine(rank):
        launch = f"--cpu --num_machines 2 --num_processes 2 --machine_rank {rank} --main_process_ip 127.0.0.1"
        command = [
            sys.executable,
            "-m",
            "accelerate.commands.launch",
            *launch.split(),
            "--main_process_port",
            str(port),
        ]
        place = {"RANK": str(rank), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(ROOT)}
        return subprocess.Popen(
            [*command, tmp_path / "script.py", tmp_path / f"on-{rank}", base], env=os.environ | place
        )

    with machine(0) as first, machine(1) as second:
        train(verdicts(range(9)), tmp_path / "alone", TrainingSettings(base_model=base, preset="quick"))
    assert (first.returncode, second.returncode, (tmp_path / "on-1").exists()) == (0, 0, False)
    assert "| `processes` | 2 |" in (tmp_path / "on-0/README.md").read_text()
    torch.testing.assert_close(weights(tmp_path / "on-0"), weights(tmp_path / "alone"), atol=1e-3, rtol=1e-3)
