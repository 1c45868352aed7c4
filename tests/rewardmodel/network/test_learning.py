"""Whole training runs: the demo's model, and a real pretrained base."""

import pytest
from huggingface_hub import snapshot_download

from benchmarks.practice_model import MINIMAL_PAIRS, MODEL, SOLUTION_AUC, WORDS_AND_DIGITS, measure
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.records import Split
from rewardmodel.settings import Preset, TrainingSettings
from tests.needs import missing
from tests.rewardmodel.network.bases import Recorder, verdicts

pytestmark = pytest.mark.slow
PRETRAINED = "EleutherAI/pythia-70m"


def test_tiny_learns_the_arithmetic_of_the_practice_problems():
    results, _ = measure(seed=0, split=Split.VALIDATION)
    assert results[MODEL][SOLUTION_AUC] > max(0.75, results[WORDS_AND_DIGITS][SOLUTION_AUC] + 0.1)
    assert results[MODEL][MINIMAL_PAIRS] > 0.8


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
