"""A causal transformer (the trunk) with a classifier on top, run on packed sequences."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind, Rating, StepProbabilities
from rewardmodel.network import linear, surprise
from rewardmodel.network.devices import default_device, without_cudnn_attention
from rewardmodel.network.encoding import Branch, Layout, PrefixTree
from rewardmodel.network.layers import captured, layer_count, truncate_config
from rewardmodel.network.packing import Pack, batches, pack
from rewardmodel.network.pruning import LastBlock
from rewardmodel.training.settings import Pooling, Precision

CLASSES = {Kind.PRM: tuple(Rating), Kind.ORM: (Rating.NEGATIVE, Rating.POSITIVE)}
WINDOWS = ("sliding_window", "attention_chunk_size", "window_size", "attention_window", "local_attention")
CLASS_NAMES = {Kind.PRM: ("negative", "neutral", "positive"), Kind.ORM: ("wrong", "correct")}

# Where a step lies in a batch: its row, and the columns of its tokens.
Place = tuple[int, range]


class RewardModel:
    """A token classifier and its tokenizer, which together rate the steps of a prefix tree.

    The tokenizer's `model_max_length` is the token limit, so a saved folder carries it. With `classes` the
    network was trained elsewhere, and is run whole, whatever its classifier looks like.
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
        pooling: Pooling = Pooling.LAST,
        tree_class: type[PrefixTree] = PrefixTree,
    ) -> None:
        self.device = device or default_device()
        self.network = network.to(self.device).eval()
        self.tokenizer, self.kind, self.precision = tokenizer, kind, precision
        self.layout, self.pooling, self._tree_class = layout or Layout(), pooling, tree_class
        self.classes = classes or CLASSES[kind]
        self.ensemble: dict[str, Tensor] | None = None
        """The `weight` and `bias` of each head, whose mean is the classifier."""
        self.surprise_layer: int | None = None
        """If set, a step's features are this layer's, and then the whole base's surprisal at its numbers."""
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
        if self.device.type == "cpu" and precision is Precision.FLOAT32 and linear.onednn_is_faster():
            linear.use_onednn(self.trunk)
        self._last_block: LastBlock | None = None
        self.shares_prefixes = self._packs_match_plain()
        self._prune_last_block()

    @property
    def record(self) -> dict[str, Any]:
        """What Stepmark noted in the model's configuration when it trained it."""
        return getattr(self.network.config, "stepmark", {})

    @cached_property
    def batch_tokens(self) -> int:
        """Tokens in one forward pass. On a CPU more are no faster, and would make progress reports rare."""
        if self.device.type == "cuda":
            return 4096
        return 2048 if self.trunk.num_parameters() < 10_000_000 else 768

    @property
    def layers(self) -> int:
        return layer_count(self.network.config)

    @property
    def feature_layer(self) -> int:
        return self.surprise_layer or self.layers

    def use_surprise(self, layer: int) -> None:
        if not (getattr(self.network.config, "tie_word_embeddings", False) and self.exposes_layers):
            raise Refusal(
                "Surprisal needs a base with tied embeddings, such as SmolLM2. Turn that setting off."
            )
        self.surprise_layer = layer

    def set_ensemble(self, ensemble: dict[str, Tensor]) -> None:
        """Take these heads. The classifier becomes their mean, without any weights for surprisal."""
        self.ensemble = ensemble
        weight, bias = (ensemble[name].mean(0) for name in ("weight", "bias"))
        self.head.load_state_dict({"weight": weight[:, : self.head.in_features], "bias": bias})

    def keep_layers(self, count: int) -> None:
        """Drop all but the first `count` layers, which leaves a shallower model of the same architecture.

        With surprisal every layer is needed, so only the layer that is read changes.
        """
        if self.surprise_layer:
            self.surprise_layer = count
        elif count < self.layers:
            if (stack := self._stack()) is None:
                raise Refusal(f"This base cannot be made shallower. Set the layers to {self.layers}.")
            del stack[count:]
            truncate_config(self.network.config, count)
            self._prune_last_block()

    @property
    def exposes_layers(self) -> bool:
        """Whether `layer_features` can read layers below the last."""
        return self._final_norm is not None

    def parameters_up_to(self, depth: int) -> list[nn.Parameter]:
        """The parameters that the trunk would have if it kept only `depth` layers."""
        stack = self._stack()
        dropped = set() if stack is None else set(stack[depth:].parameters())
        return [parameter for parameter in self.trunk.parameters() if parameter not in dropped]

    def recompute_activations(self) -> None:
        """Turn on gradient checkpointing, whose method transformers renamed within version 5."""
        enable = getattr(self.network, "activation_checkpointing_enable", None)
        try:
            (enable or self.network.gradient_checkpointing_enable)()
        except ValueError:
            raise Refusal("This base has no gradient checkpointing. Turn that setting off.") from None

    def new_tree(self) -> PrefixTree:
        return self._tree_class(self.tokenizer, self.layout)

    def pack(self, tree: PrefixTree, branches: Iterable[Branch]) -> list[Pack]:
        return pack(tree, branches, self.tokenizer.model_max_length if self.shares_prefixes else 0)

    def padded(self, rows: Iterable[list[int]], filler: int = 0) -> Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=filler).to(self.device)

    def states(self, batch: Sequence[Pack], only: tuple[list[int], list[int]] | None = None) -> Tensor:
        """The trunk's output for each token, as if its own solution had been read alone.

        `only` gives the rows and columns that the caller will read. The output elsewhere may then be wrong.
        """
        if self._last_block:
            self._last_block.places = only
        tokens = self.padded(item.tokens for item in batch)
        if attend := batch[0].attend:
            return self._run(input_ids=tokens, position_ids=self.padded([batch[0].positions]), attend=attend)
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
        """The nodes of a batch, and the hidden state at the last token of each."""
        ends = [(node, row, span[-1]) for row, item in enumerate(batch) for node, span in item.spans.items()]
        nodes, rows, columns = map(list, zip(*ends, strict=True))
        return nodes, self.states(batch, (rows, columns))[rows, columns]

    def features(self, packs: Sequence[Pack]) -> Iterator[dict[int, Tensor]]:
        """Yield the pooled hidden state of each node, without gradients, a batch at a time."""
        for batch in self.layer_features(packs, [self.feature_layer]):
            yield {node: rows[0] for node, rows in batch.items()}

    def layer_features(self, packs: Sequence[Pack], depths: Sequence[int]) -> Iterator[dict[int, Tensor]]:
        """Yield a matrix for each node, without gradients, a batch at a time.

        Each row holds the features that the model would give if it kept only so many layers, one for each of
        `depths`. A single forward pass serves them all.
        """
        self.network.eval()
        stack = self._stack() or ()
        inner = {depth: stack[depth - 1] for depth in depths if depth < self.layers}
        norm = self._final_norm if inner else None
        for batch in batches(packs, self.batch_tokens):
            spans = {node: (row, span) for row, item in enumerate(batch) for node, span in item.spans.items()}
            places = list(spans.values())
            with torch.no_grad(), captured(inner) as outputs:
                states = {
                    self.layers: self.states(
                        batch, None if self.surprise_layer else self.pooled_tokens(places)
                    )
                }
                if norm:
                    states |= {depth: self._apply(norm, output) for depth, output in outputs.items()}
                pooled = torch.stack([self.pool(states[depth], places) for depth in depths], dim=1)
                if self.surprise_layer:
                    more = self._surprise(batch, states[self.layers], places)
                    pooled = torch.cat([pooled, more[:, None].expand(-1, len(depths), -1)], dim=2)
            yield dict(zip(spans, pooled.cpu(), strict=True))

    def _surprise(self, batch: Sequence[Pack], states: Tensor, steps: Sequence[Place]) -> Tensor:
        embeddings, rows = self.network.get_input_embeddings().weight, []
        for row, span in steps:
            own = slice(span.start, span.stop)
            rows.append(
                surprise.features(states[row, own], batch[row].tokens[own], self._numbers, embeddings)
            )
        return torch.stack(rows)

    @cached_property
    def _numbers(self) -> frozenset[int]:
        return surprise.number_tokens(self.tokenizer)

    def pooled_tokens(self, steps: Sequence[Place]) -> tuple[list[int], list[int]] | None:
        """The rows and columns that `pool` reads, or None where that is nearly all of them."""
        if self.pooling is Pooling.MEAN:
            return None
        return [row for row, _ in steps], [span[-1] for _, span in steps]

    def pool(self, states: Tensor, steps: Sequence[Place]) -> Tensor:
        """Reduce a batch's hidden states to one row of features for each step."""
        if last_tokens := self.pooled_tokens(steps):
            return states[last_tokens]
        return torch.stack([states[row, span.start : span.stop].mean(0) for row, span in steps])

    @torch.no_grad()
    def predict(self, features: Mapping[int, Tensor]) -> dict[int, StepProbabilities]:
        if not features:
            return {}
        inputs = self._stacked(features)
        if self.surprise_layer and self.ensemble:
            weight, bias = (self.ensemble[name].mean(0).to(self.device) for name in ("weight", "bias"))
            logits = inputs @ weight.T + bias
        else:
            logits = self.head(inputs)
        rows = self._probabilities(logits).tolist()
        finite(sum(map(sum, rows)))
        return {node: StepProbabilities(*row) for node, row in zip(features, rows, strict=True)}

    @torch.no_grad()
    def spread(self, features: Mapping[int, Tensor]) -> dict[int, float]:
        """The standard deviation of each node's score over the ensemble's heads."""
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
        """Turn logits into probabilities in the order of `Rating`, whichever classes the model has."""
        if logits.shape[-1] == 1:
            logits = torch.cat([torch.zeros_like(logits), logits], -1)
        columns = [[float(ours is rating) for rating in Rating] for ours in self.classes]
        return logits.softmax(-1) @ torch.tensor(columns, device=logits.device)

    def _run(self, **inputs: Any) -> Tensor:
        with self._autocast(), without_cudnn_attention():
            return self.trunk(**inputs)[0].float()

    def _apply(self, module: nn.Module, states: Tensor) -> Tensor:
        with self._autocast():
            return module(states).float()

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision is Precision.BF16)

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
        tree, branches = self.probe()
        last = len(tree.tokens[branches[1][-1]])
        plain = self.states(pack(tree, branches[1:], 0))[0, -last:]
        return self.gives(plain, lambda: self.states(pack(tree, branches, 512))[0, -last:])

    @torch.no_grad()
    def _prune_last_block(self) -> None:
        self._last_block = None
        self.network.eval()
        stack = self._stack()
        if stack is not None and (block := getattr(stack[-1], "mlp", None)):
            packs = pack(*self.probe(), 0)
            whole = self.ends(packs)[1]
            self._last_block = LastBlock(block)
            if not self.gives(whole, lambda: self.ends(packs)[1]):
                self._last_block.remove()
                self._last_block = None

    @cached_property
    @torch.no_grad()
    def _final_norm(self) -> nn.Module | None:
        """The normalization that turns the last layer's output into the trunk's. None if none does."""
        self.network.eval()
        if (stack := self._stack()) is None:
            return None
        with captured({0: stack[-1]}) as outputs:
            expected = self.states(pack(*self.probe(), 0))
        inside = set(stack.modules())
        norms = (m for m in self.trunk.modules() if "Norm" in type(m).__name__ and m not in inside)
        return next((m for m in norms if self.gives(expected, partial(self._apply, m, outputs[0]))), None)

    def _stack(self) -> nn.ModuleList | None:
        lists = (module for module in self.trunk.modules() if isinstance(module, nn.ModuleList))
        return next((stack for stack in lists if len(stack) == self.layers), None)

    def probe(self) -> tuple[PrefixTree, list[Branch]]:
        """Two short solutions to one problem, on which to try a shortcut."""
        tree = self.new_tree()
        return tree, [tree.add("What is 6 times 7?", [step]) for step in ("Six sevens make 42.", "It is 48.")]

    def gives(self, expected: Tensor, shortcut: Callable[[], Tensor]) -> bool:
        """Whether a shortcut works on this architecture, and gives the expected states."""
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
