"""Which device and precision a model runs in, and what to say when the device fails it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rewardmodel.core.errors import Refusal
from rewardmodel.training.hardware import hardware
from rewardmodel.training.settings import Precision

_GPU_FULL = ("CUDA error: out of memory", "STATUS_ALLOC_FAILED")


def default_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def named_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise Refusal(f"The device {name} cannot be used: {str(error).splitlines()[0]:.200}") from None


def describe_device(device: torch.device) -> str:
    """Say which device this is and, for a CPU, why it is no GPU."""
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return f"GPU: {gpu.name}, {round(gpu.total_memory / 2**30)} GB."
    if device.type != "cpu" or torch.cuda.is_available():
        return f"{device.type.upper()}, as asked."
    return f"CPU. {hardware().obstacle or _cuda_error()}"


def _cuda_error() -> str:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return f"torch cannot start CUDA: {str(error).strip().splitlines()[0]}"
    return "torch sees no GPU."


def default_precision(device: torch.device) -> Precision:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return Precision.BF16 if native else Precision.FLOAT32


@contextmanager
def without_cudnn_attention() -> Iterator[None]:
    """Use torch's other attention kernels. cuDNN's plans anew for each shape, and our batches all differ.

    The switch is the whole process's, so it is put back for a trainer that calls us for its rewards.
    """
    enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(enabled)


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # torch has no class of error for this on a CPU, nor when a CUDA library fails to allocate.
        on_gpu = isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _GPU_FULL)
        if on_gpu or isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise Refusal(f"The {'GPU' if on_gpu else 'machine'} ran out of memory. {advice}") from error
        if "no kernel image is available" in str(error):
            raise Refusal(
                "This torch does not support this GPU. Install one built for another CUDA."
            ) from error
        raise
