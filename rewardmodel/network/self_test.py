"""What torch can do on this machine, found by trying it."""

from time import process_time
from timeit import repeat

import torch

from rewardmodel.network.devices import default_device, default_precision, describe_device, memory_advice
from rewardmodel.training.settings import Precision


def device() -> str:
    """Name the default device, once it has multiplied two matrices. An old GPU is found but cannot."""
    place = default_device()
    with memory_advice("Something else is using it."):
        matrix = torch.ones(8, 8, device=place)
        (matrix @ matrix).sum().item()
    return describe_device(place)


def precision() -> str:
    place = default_device()
    if place.type == "cuda":
        has_bf16 = default_precision(place) is Precision.BF16
        return "bf16, which this GPU has." if has_bf16 else "float32, since this GPU has no bf16."

    def seconds(dtype: torch.dtype) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        return min(repeat(lambda: matrix @ matrix, timer=process_time, number=3, repeat=3))

    if seconds(torch.float32) < 1.5 * seconds(torch.bfloat16):
        return "float32. On this CPU bf16 is no faster."
    return "float32. This CPU is faster in bf16: see STEPMARK_SCORING_PRECISION and train --precision."
