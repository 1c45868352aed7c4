"""A transformer's stack of layers: cutting it short, and reading the hidden states part of the way up."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn


def layer_count(config: Any) -> int:
    return int(config.get_text_config().num_hidden_layers)


def truncate_config(config: Any, count: int) -> None:
    """Make a model's configuration describe only its first `count` layers."""
    before, config = layer_count(config), config.get_text_config()
    if count >= before:
        return
    for name, value in list(vars(config).items()):
        if "layer" in name and isinstance(value, list) and len(value) == before:
            setattr(config, name, value[:count])
    if hasattr(config, "attention_types"):
        # GPT-Neo makes its list of layers from this again on loading.
        config.attention_types = [[config.attention_layers, 1]]
    config.num_hidden_layers = count


@contextmanager
def captured(layers: Mapping[int, nn.Module]) -> Iterator[dict[int, Tensor]]:
    """Yield a dictionary that a forward pass fills with the output of each of `layers`, under its key."""
    outputs: dict[int, Tensor] = {}

    def keep(key: int, layer: nn.Module, inputs: Any, output: Any) -> None:
        outputs[key] = output if isinstance(output, Tensor) else output[0]

    with ExitStack() as hooks:
        for key, layer in layers.items():
            hooks.enter_context(layer.register_forward_hook(partial(keep, key)))
        yield outputs
