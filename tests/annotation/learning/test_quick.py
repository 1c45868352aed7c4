"""A project's tuned, mean-pooled `quick` models."""

import pytest

from annotation.domain.learning import training
from annotation.models import ModelVersion
from tests.world import sums

BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TUNED = {"preset": "quick", "pooling": "mean", "tune": True, "layers": 16, "l2_penalty": 0.5}
UNSET = dict.fromkeys(TUNED)


@pytest.mark.parametrize(
    ("earlier", "given", "expected"),
    [
        (TUNED, {}, TUNED | {"l2_penalty": None}),
        (TUNED, {"tune": True}, UNSET | {"pooling": "mean", "tune": True}),
        (TUNED, {"pooling": "last", "tune": False}, UNSET | {"pooling": "last", "tune": False}),
        (TUNED, {"preset": "lora"}, UNSET | {"preset": "lora", "pooling": "mean"}),
        (TUNED, {"base_model": "tiny"}, UNSET),
        ({"preset": "quick", "layers": 12}, {}, UNSET),
    ],
)
def test_the_next_model_on_a_base_inherits_its_pooling_and_tuned_layer(world, earlier, given, expected):
    world.load(sums(1, ratings=[1, -1]), split="train")
    ModelVersion.objects.create(project=world.project, base=BASE, training_settings=earlier)
    settings = training.checked(world.project, training.Recipe(**given)).model_dump(mode="json")
    assert {name: settings[name] for name in TUNED} == expected


@pytest.mark.parametrize(
    ("earlier", "given", "expected"),
    [
        ({"preset": "quick", "precision": "bf16"}, {}, "bf16"),
        ({"preset": "quick", "precision": "bf16"}, {"precision": "float32"}, "float32"),
        ({"preset": "quick", "precision": "bf16"}, {"preset": "full"}, None),
        ({"preset": "lora", "precision": "bf16"}, {}, None),
        ({"preset": "quick", "precision": "float32"}, {}, None),
    ],
)
def test_a_retrain_keeps_the_bf16_in_which_features_were_cached(world, earlier, given, expected):
    world.load(sums(1, ratings=[1, -1]), split="train")
    ModelVersion.objects.create(project=world.project, base=BASE, training_settings=earlier)
    assert training.checked(world.project, training.Recipe(**given)).precision == expected
