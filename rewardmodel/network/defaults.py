"""Default values for the training settings that were left unset."""

from typing import Any

import torch

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.network.devices import default_precision
from rewardmodel.network.encoding import Labels
from rewardmodel.network.layers import layer_count
from rewardmodel.network.model import RewardModel
from rewardmodel.training.estimates import quick_depths
from rewardmodel.training.settings import CPU_BASE, GPU_BASE, TINY, Preset, TrainingSettings

RATES = {Preset.QUICK: 1e-2, Preset.LORA: 3e-4, Preset.FULL: 2e-5}
EPOCHS = {Kind.PRM: 2, Kind.ORM: 1}
QUICK_EPOCHS = 100
BATCH_TOKENS = 4096
LARGE_MODEL = 500_000_000

# With fewer validation ratings than this, an epoch, a layer or a penalty would be chosen by luck.
RATINGS_TO_TUNE = 100
L2_PENALTY = 1.0
# What `tune` tries.
L2_PENALTIES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1.0, 2.0, 4.0, 8.0)

TINY_EPOCHS, TINY_RATE, TINY_BATCH_TOKENS = 30, 5e-3, 1024
# `tiny` reads no more tokens than this, unless one epoch holds more.
TINY_TOKEN_BUDGET = 2_400_000


def for_machine(settings: TrainingSettings, device: torch.device) -> TrainingSettings:
    """Fill in the settings that depend on the hardware, and are needed to load the base."""
    on_cpu = device.type == "cpu"
    base = settings.base_model or (CPU_BASE if on_cpu else GPU_BASE)
    preset = Preset.FULL if base == TINY else Preset.QUICK if on_cpu or settings.surprise else Preset.LORA
    return _filled(settings, base_model=base, preset=preset, precision=default_precision(device))


def candidate_layers(settings: TrainingSettings, config: Any) -> list[int]:
    """How many layers of a base with this configuration the run may keep, from the fewest to the most."""
    total = layer_count(config)
    if settings.layers and settings.layers > total:
        raise Refusal(f"The base has only {total} layers, so it cannot keep {settings.layers}.")
    # A model that Stepmark trained has already been cut.
    if settings.layers or settings.preset is not Preset.QUICK or hasattr(config, "stepmark"):
        return [settings.layers or total]
    return quick_depths(total) if settings.tune else quick_depths(total)[:1]


def learning_rate(settings: TrainingSettings) -> float:
    usual = TINY_RATE if settings.base_model == TINY else RATES[settings.preset or Preset.FULL]
    return settings.learning_rate or usual


def for_model(settings: TrainingSettings, model: RewardModel, labels: Labels) -> TrainingSettings:
    """Fill in the settings that depend on the loaded base and on the labels, apart from the layers."""
    if settings.base_model == TINY:
        tokens = sum(map(len, model.pack(labels.tree, labels.target_branches)))
        settings = _filled(
            settings,
            epochs=max(1, min(TINY_EPOCHS, TINY_TOKEN_BUDGET // tokens)),
            lm_learning_rate=TINY_RATE,
            batch_tokens=TINY_BATCH_TOKENS,
        )
    preset = settings.preset or Preset.FULL
    return _filled(
        settings,
        epochs=QUICK_EPOCHS if preset is Preset.QUICK else EPOCHS[settings.kind],
        learning_rate=learning_rate(settings),
        lm_learning_rate=RATES[Preset.FULL if preset is Preset.FULL else Preset.LORA],
        batch_tokens=BATCH_TOKENS,
        max_tokens=model.tokenizer.model_max_length,
        pooling=model.pooling,
        tune=False,
        surprise=False,
        l2_penalty=L2_PENALTY,
        gradient_checkpointing=model.trunk.num_parameters() > LARGE_MODEL,
    )


def _filled(settings: TrainingSettings, **defaults: object) -> TrainingSettings:
    return settings.but(
        **{name: value for name, value in defaults.items() if getattr(settings, name) is None}
    )
