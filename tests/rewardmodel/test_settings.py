import json
from dataclasses import asdict

import pytest

from rewardmodel.errors import Refusal
from rewardmodel.settings import Preset, TrainingSettings


def test_settings_come_back_from_json():
    settings = TrainingSettings("some/model", Preset.LORA, epochs=3, learning_rate=1e-4)
    restored = TrainingSettings(**json.loads(json.dumps(asdict(settings))))
    assert restored == settings
    assert restored.preset is Preset.LORA


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"base_model": " "}, "base model"),
        ({"base_model": "some/model", "preset": "fast"}, "quick, lora, full"),
        ({"preset": Preset.QUICK}, "only preset is full"),
        ({"epochs": 0}, "epochs"),
        ({"epochs": 1.5}, "epochs"),
        ({"max_tokens": -1}, "token limit"),
        ({"learning_rate": 0}, "learning rate"),
        ({"learning_rate": float("nan")}, "learning rate"),
        ({"learning_rate": "0.1"}, "learning rate"),
        ({"seed": 2**64}, "seed"),
    ],
)
def test_a_bad_value_is_refused_by_name(values, message):
    with pytest.raises(Refusal, match=message):
        TrainingSettings(**values)
