"""A causal transformer with a classifier on top, run on packs."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind, Rating, StepProbabilities
from rewardmodel.network.encoding import Branch, Layout, PrefixTree
from rewardmodel.network.packing import Pack, batches, pack
from rewardmodel.network.pruning import LastBlock
from rewardmodel.training.settings import Precision

CLASSES = {Kind.PRM: tuple(Rating), Kind.ORM: (Rating.NEGATIVE, Rating.POSITIVE)}
WINDOWS = ("sliding_window", "attention_chunk_size", "window_size", "attention_window", "local_attention")
CLASS_NAMES = {Kind.PRM: ("negative", "neutral", "positive"), Kind.ORM: ("wrong", "correct")}


def default_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def default_precision(device: torch.device) -> Precision:
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return Precision.BF16 if native else Precision.FLOAT32


class RewardModel:
    """The tokenizer's `model_max_length` is the token limit, so a saved folder carries it.

    With `classes` the network is someone else's, and is run whole, whatever its classifier looks like.
    """

    def __init__(
        self,
        network: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        *,
        kind: Kind = Kind.PRM,
        precision: Precision = Precision.FLOAT32,
        device: torch.device | None = None,
        layout: Layout | None = None,
        classes: tuple[Rating, ...] | None = None,
    ) -> None:
        self.device = device or default_device()
        self.network = network.to(self.device).eval()
        self.tokenizer, self.kind, self.precision = tokenizer, kind, precision
        self.layout = layout or Layout()
        self.classes = classes or CLASSES[kind]
        self.ensemble: dict[str, Tensor] | None = None
        """The `weight` and `bias` of each head, whose mean is the classifier."""
        self.trunk = network if classes else network.base_model
        heads: list[Any] = (
            [nn.Identity()] if classes else [m for m in network.children() if type(m) is nn.Linear]
        )
        marked = tokenizer.encode(self.layout.marker, add_special_tokens=False)
        if len(heads) != 1 or not marked or not self._is_causal():
            raise Refusal(
                f"{network.name_or_path} cannot be a reward model, which rates a step without seeing later "
                "ones. Choose a causal language model, such as Llama, Qwen or GPT-2, "
                "not an encoder such as BERT."
            )
        self.head = heads[0].float()
        self._last_block: LastBlock | None = None
        self.shares_prefixes = self._packs_match_plain()
        self._prune_last_block()

    @property
    def record(self) -> dict[str, Any]:
        """What Stepmark noted in the model's configuration when it trained it."""
        return getattr(self.network.config, "stepmark", {})

    @cached_property
    def batch_tokens(self) -> int:
        """On a CPU larger batches are no faster, and a large model would report too seldom."""
        if self.device.type == "cuda":
            return 4096
        return 2048 if self.trunk.num_parameters() < 10_000_000 else 768

    @property
    def layers(self) -> int:
        return int(self.network.config.get_text_config().num_hidden_layers)

    def keep_layers(self, count: int) -> None:
        """What is left is a shallower model of the same architecture."""
        if count < self.layers:
            if (stack := self._stack()) is None:
                raise Refusal(f"This base cannot be made shallower. Set the layers to {self.layers}.")
            del stack[count:]
            config = self.network.config.get_text_config()
            for name, value in list(vars(config).items()):
                if "layer" in name and isinstance(value, list) and len(value) == self.layers:
                    setattr(config, name, value[:count])
            if hasattr(config, "attention_types"):
                # GPT-Neo makes its list of layers from this again on loading.
                config.attention_types = [[config.attention_layers, 1]]
            config.num_hidden_layers = count
            self._prune_last_block()

    def recompute_activations(self) -> None:
        """Gradient checkpointing, which transformers renamed within version 5."""
        enable = getattr(self.network, "activation_checkpointing_enable", None)
        try:
            (enable or self.network.gradient_checkpointing_enable)()
        except ValueError:
            raise Refusal("This base has no gradient checkpointing. Turn that setting off.") from None

    def new_tree(self) -> PrefixTree:
        return PrefixTree(self.tokenizer, self.layout)

    def pack(self, tree: PrefixTree, branches: Iterable[Branch]) -> list[Pack]:
        return pack(tree, branches, self.tokenizer.model_max_length if self.shares_prefixes else 0)

    def padded(self, rows: Iterable[list[int]], filler: int = 0) -> Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=filler).to(self.device)

    def states(self, batch: Sequence[Pack], only: tuple[list[int], list[int]] | None = None) -> Tensor:
        """The trunk's output for each token, as if its own solution had been read alone.

        With `only`, rows and columns, it is right at those places alone.
        """
        if self._last_block:
            self._last_block.places = only
        tokens = self.padded(item.tokens for item in batch)
        if not any(item.forks for item in batch):
            # Padding comes last, where causal attention cannot see it.
            return self._run(input_ids=tokens, attention_mask=torch.ones_like(tokens))
        index = torch.arange(tokens.shape[1], device=self.device)
        reach = self.padded((item.reach for item in batch), filler=len(index))
        visible = (index <= index[:, None]) & (index[:, None] < reach[:, None, :])
        dtype = torch.bfloat16 if self.precision is Precision.BF16 else torch.float32
        mask = torch.where(visible, 0.0, torch.finfo(dtype).min).to(dtype)
        positions = self.padded(item.positions for item in batch)
        return self._run(input_ids=tokens, position_ids=positions, attention_mask=mask[:, None])

    def ends(self, batch: Sequence[Pack]) -> tuple[list[int], Tensor]:
        """The nodes of a batch, and the state at the last token of each."""
        ends = [(node, row, span[-1]) for row, item in enumerate(batch) for node, span in item.spans.items()]
        nodes, rows, columns = map(list, zip(*ends, strict=True))
        return nodes, self.states(batch, (rows, columns))[rows, columns]

    def features(self, packs: Sequence[Pack]) -> Iterator[dict[int, Tensor]]:
        """The same without gradients, batch by batch."""
        self.network.eval()
        for batch in batches(packs, self.batch_tokens):
            with torch.no_grad():
                nodes, ends = self.ends(batch)
            yield dict(zip(nodes, ends.cpu(), strict=True))

    @torch.no_grad()
    def predict(self, features: Mapping[int, Tensor]) -> dict[int, StepProbabilities]:
        if not features:
            return {}
        rows = self._probabilities(self.head(self._stacked(features))).tolist()
        finite(sum(map(sum, rows)))
        return {node: StepProbabilities(*row) for node, row in zip(features, rows, strict=True)}

    @torch.no_grad()
    def spread(self, features: Mapping[int, Tensor]) -> dict[int, float]:
        """How far the ensemble's heads differ on each node's score."""
        if not features or not self.ensemble:
            return {}
        weight, bias = (self.ensemble[name].to(self.device) for name in ("weight", "bias"))
        logits = torch.einsum("nd,hcd->nhc", self._stacked(features), weight) + bias
        negative = self._probabilities(logits)[..., 0]
        return dict(zip(features, negative.std(1, correction=0).tolist(), strict=True))

    def counts(self, ratings: Iterable[Sequence[Rating]]) -> Tensor:
        """A row for each step: how often it was given each class."""
        rows = [[step.count(rating) for rating in self.classes] for step in ratings]
        return torch.tensor(rows, dtype=torch.float32, device=self.device).view(-1, len(self.classes))

    def _stacked(self, features: Mapping[int, Tensor]) -> Tensor:
        return torch.stack(list(features.values())).to(self.device)

    def _probabilities(self, logits: Tensor) -> Tensor:
        """In the order of `Rating`, whichever classes the model has."""
        if logits.shape[-1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], -1)
        columns = [[float(ours is rating) for rating in Rating] for ours in self.classes]
        return logits.softmax(-1) @ torch.tensor(columns, device=logits.device)

    def _run(self, **inputs: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision is Precision.BF16):
            return self.trunk(**inputs)[0].float()

    @torch.no_grad()
    def _is_causal(self) -> bool:
        tokens = self.padded([[5, 6, 7, 8, 9, 10], [5, 6, 7, 11, 12, 13]])
        first, second = self._run(input_ids=tokens, attention_mask=torch.ones_like(tokens))
        return self._close(first[:3], second[:3])

    @torch.no_grad()
    def _packs_match_plain(self) -> bool:
        # A custom mask replaces a sliding window, which a short probe would not show.
        config = self.network.config.get_text_config()
        windows = [getattr(config, name, None) for name in WINDOWS]
        if any(
            isinstance(window, int) and 0 < window < self.tokenizer.model_max_length for window in windows
        ):
            return False
        tree, branches = self._probe()
        last = len(tree.tokens[branches[1][-1]])
        plain = self.states(pack(tree, branches[1:], 0))[0, -last:]
        return self._gives(plain, lambda: self.states(pack(tree, branches, 512))[0, -last:])

    @torch.no_grad()
    def _prune_last_block(self) -> None:
        self._last_block = None
        self.network.eval()
        stack = self._stack()
        if stack is not None and (block := getattr(stack[-1], "mlp", None)):
            packs = pack(*self._probe(), 0)
            whole = self.ends(packs)[1]
            self._last_block = LastBlock(block)
            if not self._gives(whole, lambda: self.ends(packs)[1]):
                self._last_block.remove()
                self._last_block = None

    def _stack(self) -> nn.ModuleList | None:
        lists = (module for module in self.trunk.modules() if isinstance(module, nn.ModuleList))
        return next((stack for stack in lists if len(stack) == self.layers), None)

    def _probe(self) -> tuple[PrefixTree, list[Branch]]:
        tree = self.new_tree()
        return tree, [tree.add("What is 6 times 7?", [step]) for step in ("Six sevens make 42.", "It is 48.")]

    def _gives(self, expected: Tensor, shortcut: Callable[[], Tensor]) -> bool:
        try:
            return self._close(expected, shortcut())
        except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
            # Each architecture that a shortcut does not suit fails in a way of its own.
            return False

    def _close(self, first: Tensor, second: Tensor) -> bool:
        rounding = 3e-2 if self.precision is Precision.BF16 else 1e-4
        return bool((first - second).norm() <= rounding * first.norm())


def finite(value: float) -> float:
    if not math.isfinite(value):
        raise Refusal(
            "The model's loss or output is not a finite number. "
            "Train with a lower learning rate, or in float32 if this was bf16."
        )
    return value


@contextmanager
def memory_advice(advice: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # On a CPU torch has no class of error for this.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise Refusal(f"The machine ran out of memory. {advice}") from error
        raise
