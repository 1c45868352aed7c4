"""Whole training runs on a real pretrained base."""

import pytest
from huggingface_hub import snapshot_download

from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.training.settings import Preset, TrainingSettings
from tests.needs import missing
from tests.rewardmodel.network.bases import Recorder, verdicts

pytestmark = pytest.mark.slow
PRETRAINED = "EleutherAI/pythia-70m"


@pytest.mark.parametrize(("preset", "epochs"), [(Preset.QUICK, None), (Preset.LORA, 15)])
def test_a_downloaded_base_trains_and_scores(tmp_path, preset, epochs):
    try:
        snapshot_download(PRETRAINED, allow_patterns=["*.json", "*.safetensors"])
    except OSError as error:
        missing(f"needs to download {PRETRAINED}: {error}")
    progress = Recorder()
    settings = TrainingSettings(base_model=PRETRAINED, preset=preset, epochs=epochs)
    result = train(
        verdicts(range(12)), tmp_path, settings, validation=verdicts(range(12, 16)), progress=progress
    )
    steps = ("That is right", "That is wrong", "<|endoftext|> Ответ ")
    right, wrong, odd = Scorer(tmp_path).score([("Problem 20", ["Well, hmm", step]) for step in steps])

    assert not any("plain batches" in line for line in progress.lines)
    assert result.metrics["log_loss"] < result.metrics["baseline_log_loss"]
    assert right.step_scores[1] > wrong.step_scores[1]
    assert len(odd.step_scores) == 2
