"""A run that is stopped goes on from its checkpoint, and ends as if it never had been."""

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from rewardmodel.network import checkpoints
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings
from tests.rewardmodel.network.bases import Recorder, save_base, verdicts


class StopAt(Recorder):
    def __init__(self, stage):
        super().__init__()
        self.stop = stage

    def advance(self, stage, done=0, total=0):
        if stage == self.stop and done > total / 2:
            raise KeyboardInterrupt


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "TIME_SHARE", float("inf"))
    # GPT-2 has dropout, which has to fall the same way too.
    base = save_base(tmp_path / "base", "gpt2", model_class=AutoModelForCausalLM)

    def run(progress, preset="lora", problems=6):
        settings = TrainingSettings(base_model=base, preset=preset, epochs=2, batch_tokens=120, lm_epochs=3)
        more = {"validation": verdicts(range(10, 45)), "math_text": ["One and one make two."] * 2}
        folder, workspace = tmp_path / "model", tmp_path / "workspace"
        result = train(
            verdicts(range(problems)), folder, settings, workspace=workspace, progress=progress, **more
        )
        return result.losses, {name: w.clone() for name, w in load_file(folder / "model.safetensors").items()}

    return run


@pytest.mark.parametrize(
    ("preset", "stage"), [("lora", "Reading mathematics"), ("lora", "Training"), ("full", "Training")]
)
def test_a_resumed_run_gives_the_same_model(run, tmp_path, preset, stage):
    whole, resumed = run(Recorder(), preset), Recorder()
    with pytest.raises(KeyboardInterrupt):
        run(StopAt(stage), preset)
    torch.testing.assert_close(run(resumed, preset), whole, atol=1e-6, rtol=0)
    assert any(line.startswith(f"{stage} goes on from a checkpoint") for line in resumed.lines)
    assert min(done for name, done, _ in resumed.stages if name == stage) > 0
    assert not list((tmp_path / "workspace").iterdir())


def test_neither_another_runs_checkpoint_nor_a_damaged_one_is_used(run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        run(StopAt("Training"))
    run(progress := Recorder(), problems=7)
    for file in (tmp_path / "workspace").iterdir():
        file.write_bytes(file.read_bytes()[:500])
    run(progress)
    assert not any("checkpoint" in line for line in progress.lines)
