"""Skipping the last layer's feed-forward block wherever nothing reads its output."""

from typing import Any

from torch import Tensor, nn


class LastBlock:
    """Hooks that run the last layer's feed-forward block only at `places`, the tokens that are read.

    The block works on each token alone and is two thirds of its layer, so skipping it elsewhere is safe.
    `places` stays set until the next batch, since gradient checkpointing runs the block again.
    """

    def __init__(self, block: nn.Module) -> None:
        self.places: tuple[list[int], list[int]] | None = None
        self._shape: tuple[int, ...] = ()
        self._hooks = [
            block.register_forward_pre_hook(self._gather),
            block.register_forward_hook(self._scatter),
        ]

    def remove(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def _gather(self, block: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...] | None:
        if self.places is None:
            return None
        [states] = inputs
        self._shape = states.shape
        return (states[self.places][None],)

    def _scatter(self, block: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> Tensor | None:
        if self.places is None:
            return None
        whole = output.new_zeros(self._shape)
        whole[self.places] = output[0]
        return whole
