import json

import pytest

from annotation.domain.learning.training import Recipe
from rewardmodel.core.errors import Refusal
from rewardmodel.training.settings import Preset, TrainingSettings
from tests.needs import ROOT


def test_settings_come_back_from_json():
    settings = TrainingSettings(base_model="some/model", preset=Preset.LORA, epochs=3, learning_rate=1e-4)
    restored = TrainingSettings(**json.loads(settings.model_dump_json()))
    assert restored == settings
    assert restored.preset is Preset.LORA


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"base_model": " "}, "base_model"),
        ({"base_model": "some/model", "preset": "fast"}, "'quick', 'lora' or 'full'"),
        ({"base_model": "tiny", "preset": Preset.QUICK}, "only preset is full"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"max_tokens": -1}, "max_tokens"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"learningrate": 0.1}, "`learningrate` is not a known key"),
        ({"seed": 2**64}, "seed"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, message):
    with pytest.raises(Refusal, match=message):
        TrainingSettings(**values)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/training.md").read_text()
    assert [setting.name for setting in Recipe.described() if f"`{setting.name}`" not in manual] == []
