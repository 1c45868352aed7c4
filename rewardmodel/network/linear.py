"""Float32 linear layers through oneDNN, since torch's usual library leaves AMD's AVX-512 unused."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from rewardmodel.training.hardware import processor_features

# For a smaller matrix, setting up the product takes longer than it saves.
LARGE_MATRIX = 100_000


@cache
def onednn_is_faster() -> bool:
    """Decided by the processor and not by a timing, so that a machine always rounds in the same way."""
    wide = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and "AuthenticAMD" in processor_features()


def use_onednn(trunk: nn.Module) -> None:
    for module in trunk.modules():
        if type(module) is nn.Linear and module.weight.numel() >= LARGE_MATRIX:
            module.__class__ = _Linear


class _Linear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cpu and inputs.dtype == self.weight.dtype == torch.float32 and inputs.numel():
            return _Product.apply(inputs, self.weight, self.bias)
        return super().forward(inputs)


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`inputs @ weight.T + bias`, by the operator that `torch.compile` uses on a CPU."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs if weight.requires_grad else None, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        rows = gradient.reshape(-1, len(weight))
        return (
            _product(gradient, weight.T) if needed[0] else None,
            _product(rows.T, inputs.reshape(len(rows), -1).T) if needed[1] else None,
            rows.sum(0) if needed[2] else None,
        )
