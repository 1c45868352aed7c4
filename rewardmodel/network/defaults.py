"""What a setting comes to when it is left open."""

import math

import torch

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.network.encoding import Labels
from rewardmodel.network.model import RewardModel, default_precision
from rewardmodel.training.settings import CPU_BASE, GPU_BASE, TINY, Preset, TrainingSettings

RATES = {Preset.QUICK: 1e-2, Preset.LORA: 3e-4, Preset.FULL: 2e-5}
EPOCHS = {Kind.PRM: 2, Kind.ORM: 1}
QUICK_EPOCHS = 100
BATCH_TOKENS = 4096
LARGE_MODEL = 500_000_000

TINY_EPOCHS, TINY_RATE, TINY_BATCH_TOKENS = 30, 5e-3, 1024
# `tiny` reads no more tokens than this, unless one epoch holds more.
TINY_TOKEN_BUDGET = 2_400_000


def for_machine(settings: TrainingSettings, device: torch.device) -> TrainingSettings:
    """Those that must be settled before the base is loaded."""
    on_cpu = device.type == "cpu"
    base = settings.base_model or (CPU_BASE if on_cpu else GPU_BASE)
    preset = Preset.FULL if base == TINY else Preset.QUICK if on_cpu else Preset.LORA
    return _filled(settings, base_model=base, preset=preset, precision=default_precision(device))


def learning_rate(settings: TrainingSettings) -> float:
    usual = TINY_RATE if settings.base_model == TINY else RATES[settings.preset or Preset.FULL]
    return settings.learning_rate or usual


def for_model(settings: TrainingSettings, model: RewardModel, labels: Labels) -> TrainingSettings:
    """All the others."""
    if settings.base_model == TINY:
        tokens = sum(map(len, model.pack(labels.tree, labels.branches)))
        settings = _filled(
            settings,
            epochs=max(1, min(TINY_EPOCHS, TINY_TOKEN_BUDGET // tokens)),
            lm_learning_rate=TINY_RATE,
            batch_tokens=TINY_BATCH_TOKENS,
        )
    if settings.layers and settings.layers > model.layers:
        raise Refusal(f"The base has only {model.layers} layers, so it cannot keep {settings.layers}.")
    preset = settings.preset or Preset.FULL
    # A language model's middle layers say more about a step than its last, which serve the next token.
    halved = preset is Preset.QUICK and not model.record
    return _filled(
        settings,
        epochs=QUICK_EPOCHS if preset is Preset.QUICK else EPOCHS[settings.kind],
        learning_rate=learning_rate(settings),
        lm_learning_rate=RATES[Preset.FULL if preset is Preset.FULL else Preset.LORA],
        batch_tokens=BATCH_TOKENS,
        max_tokens=model.tokenizer.model_max_length,
        layers=math.ceil(model.layers / 2) if halved else model.layers,
        gradient_checkpointing=model.trunk.num_parameters() > LARGE_MODEL,
    )


def _filled(settings: TrainingSettings, **defaults: object) -> TrainingSettings:
    return settings.but(
        **{name: value for name, value in defaults.items() if getattr(settings, name) is None}
    )
