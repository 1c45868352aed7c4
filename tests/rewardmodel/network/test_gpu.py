"""What only a machine with a GPU can check. CI has none, so there too these skip."""

import pytest
import torch

from rewardmodel import Scorer, TrainingSettings, train
from tests.rewardmodel.network.bases import outcomes, save_base, verdicts

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
PAIRS = [("Problem 99", ["Well, hmm", f"That is {word}"]) for word in ("right", "wrong")]
TRAINING = {"epochs": 12, "learning_rate": 1e-2, "batch_tokens": 256}


def assert_learnt_and_alike_on_the_cpu(folder, precision):
    on_gpu = Scorer(folder, precision=precision).score(PAIRS)
    on_cpu = Scorer(folder, device="cpu").score(PAIRS)
    assert on_gpu[0].step_scores[-1] > on_gpu[1].step_scores[-1] + 0.3
    for ours, theirs in zip(on_gpu, on_cpu, strict=True):
        tolerance = 1e-4 if precision == "float32" else 3e-2
        assert ours.step_scores == pytest.approx(theirs.step_scores, abs=tolerance)


@pytest.mark.parametrize("precision", ["float32", "bf16"])
@pytest.mark.parametrize("preset", ["quick", "lora", "full"])
@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
def test_each_preset_learns_on_the_gpu_and_scores_as_on_the_cpu(tmp_path, architecture, preset, precision):
    base = save_base(tmp_path / "base", architecture)
    how = {} if preset == "quick" else TRAINING
    settings = TrainingSettings(base_model=base, preset=preset, precision=precision, **how)
    train(verdicts(range(30)), tmp_path / "model", settings, validation=verdicts([50]), workspace=tmp_path)
    assert_learnt_and_alike_on_the_cpu(tmp_path / "model", precision)


@pytest.mark.parametrize(
    ("changes", "math_text"),
    [
        ({"kind": "orm"}, []),
        ({"gradient_checkpointing": True}, []),
        ({}, ["Six sevens make 42."] * 4),
        ({"base_model": "tiny"}, []),
    ],
)
def test_the_defaults_of_a_gpu_go_with_each_option(tmp_path, changes, math_text):
    settings = TrainingSettings(**{"base_model": save_base(tmp_path / "base")} | TRAINING | changes)
    examples = (outcomes if settings.kind == "orm" else verdicts)(range(30))
    assert train(examples, tmp_path / "model", settings, math_text=math_text).settings.precision == "bf16"
    assert_learnt_and_alike_on_the_cpu(tmp_path / "model", "bf16")
