"""What a researcher may choose about a training run."""

import math
from dataclasses import dataclass
from enum import StrEnum

from rewardmodel.errors import Refusal

TINY = "tiny"


class Preset(StrEnum):
    """Which weights are trained."""

    QUICK = "quick"
    LORA = "lora"
    FULL = "full"


@dataclass(frozen=True)
class TrainingSettings:
    """The settings of one run. None stands for the default of the base and the preset.

    Attributes:
        base_model: A Hugging Face model's name or folder, or `tiny` for a small transformer that is
            trained from scratch.
        preset: `quick` fits only the classifier, `lora` adds low-rank adapters, and `full` trains every
            weight. `tiny` implies `full`; otherwise the default is `quick` on a CPU and `lora` on a GPU.
        epochs: Passes over the labels.
        learning_rate: The peak rate.
        max_tokens: The longest problem and solution that the model reads, in training and in scoring.
        seed: Fixes the new weights and the order of the batches.
    """

    base_model: str = TINY
    preset: Preset | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    max_tokens: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.base_model, str) or not self.base_model.strip():
            raise Refusal(f"The base model must be a Hugging Face model's name, a folder, or {TINY}.")
        if self.preset is not None:
            if self.preset not in list(Preset):
                raise Refusal(f"There is no preset {self.preset!r}. Choose from {', '.join(Preset)}.")
            # Settings that come back from JSON hold a plain string.
            object.__setattr__(self, "preset", Preset(self.preset))
        if self.base_model == TINY and self.preset not in (None, Preset.FULL):
            raise Refusal(
                f"The base {TINY} starts from scratch, so its only preset is full. "
                f"For {self.preset}, name a pretrained base model."
            )
        for name, count in (("number of epochs", self.epochs), ("token limit", self.max_tokens)):
            if count is not None and (type(count) is not int or count < 1):
                raise Refusal(f"The {name} must be a whole number of at least 1, not {count!r}.")
        rate = self.learning_rate
        if rate is not None and (type(rate) not in (int, float) or not 0 < rate < math.inf):
            raise Refusal(f"The learning rate must be a number above 0, not {rate!r}.")
        if type(self.seed) is not int or not 0 <= self.seed < 2**63:
            raise Refusal(f"The seed must be a whole number from 0 to {2**63 - 1}, not {self.seed!r}.")
