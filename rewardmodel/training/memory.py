"""What to change when a training run has too little memory."""

from rewardmodel.training.settings import Precision, Preset, TrainingSettings


def ways_to_save_memory(settings: TrainingSettings) -> str:
    """Name the settings that would help this run, the cheapest first, and none that it already has."""
    ways = []
    if settings.preset is not Preset.QUICK and not settings.gradient_checkpointing:
        ways.append("turn on gradient checkpointing (`gradient_checkpointing`)")
    if settings.precision is not Precision.BF16:
        ways.append("set `precision` to bf16")
    if settings.preset is not Preset.QUICK:
        ways.append(f"set `preset` to {Preset.LORA if settings.preset is Preset.FULL else Preset.QUICK}")
    limit = settings.max_tokens
    ways.append("lower `max_tokens`" + (f" from {limit:,}" if limit else ""))
    advice = f"{', '.join(ways)}, or choose a smaller `base_model`."
    return advice[0].upper() + advice[1:]
