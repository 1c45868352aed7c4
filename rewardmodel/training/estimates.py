"""How long a frozen base takes to read text on this machine's CPU, estimated without torch."""

import math
from dataclasses import dataclass
from timeit import repeat

import numpy as np

from rewardmodel.training.settings import CPU_BASE, LARGE_CPU_BASE

# SmolLM2's tokenizer, on the problems and solutions of GSM8K.
CHARACTERS_PER_TOKEN = 2.7
# A forward pass runs at about this share of the speed of a bare matrix product.
EFFICIENCY = 0.7
# The layers that `tune` tries, in twelfths of the base's. Without it `quick` keeps the first of these. A
# language model's middle layers say more about a step than its last, which serve the next token.
DEPTHS_IN_TWELFTHS = (6, 7, 8, 9)
_PROBE_SIZE = 1024


@dataclass(frozen=True)
class Base:
    """A base model whose size is known without downloading it."""

    name: str
    layers: int
    parameters_per_layer: int

    @property
    def tuned_parameters(self) -> int:
        """The parameters that each token passes through while `quick` is tuned."""
        return quick_depths(self.layers)[-1] * self.parameters_per_layer


CPU_BASES = (Base(CPU_BASE, 30, 3_540_096), Base(LARGE_CPU_BASE, 24, 67_112_960))


def quick_depths(layers: int) -> list[int]:
    """The depths at which `quick` may cut a base with so many layers, from the shallowest up."""
    return sorted({math.ceil(layers * share / 12) for share in DEPTHS_IN_TWELFTHS})


def flops_per_second() -> float:
    """Time a float32 matrix product on all cores, which takes about a tenth of a second."""
    matrix, other = np.ones((2, _PROBE_SIZE, _PROBE_SIZE), np.float32)
    return 2 * _PROBE_SIZE**3 / min(repeat(lambda: matrix @ other, number=1, repeat=4))


def forward_seconds(parameters: int, tokens: float, speed: float) -> float:
    """The time to pass `tokens` through `parameters`, at the `speed` that `flops_per_second` gave."""
    return 2 * parameters * tokens / (EFFICIENCY * speed)


def roughly(seconds: float) -> str:
    """A duration in words, no more exact than an estimate is."""
    minutes = round(seconds / 60)
    if minutes <= 1:
        return "a minute or less"
    if minutes < 90:
        return f"about {minutes if minutes < 15 else 5 * round(minutes / 5)} minutes"
    hours = round(minutes / 60)
    return f"about {hours} hours" if hours < 48 else f"about {round(hours / 24):,} days"
