"""Scoring solutions a step at a time, so that a caller can leave one half read."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from rewardmodel.network.encoding import Branch, PrefixTree
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import RewardModel
from rewardmodel.network.packing import Pack, pack

ATTENTION = "stepmark_prefixes"


def _attention(*arguments: Any, attend: Callable[..., Tensor], **options: Any) -> tuple[Tensor, None]:
    return attend(*arguments[:4], options.get("scaling")), None


AttentionInterface.register(ATTENTION, _attention)


class _KeyValueCache:
    """The attention keys and values of the nodes that were read, so that no later step rereads them."""

    def __init__(self, tree: PrefixTree) -> None:
        self._tree = tree
        self._read: set[int] = set()
        self._spans: dict[int, slice] = {}
        self._kept: dict[tuple[nn.Module, int], tuple[Tensor, Tensor]] = {}

    def pack(self, nodes: Collection[int]) -> list[Pack]:
        """Lay out the nodes in one row, with any of their ancestors that are not read yet."""
        tree, row = self._tree, Pack(attend=self._attend)
        self._spans = {}
        # A parent has a lower number than its children.
        for node in sorted(set().union(*map(tree.branch, nodes)) - self._read):
            start, tokens = len(row), tree.tokens[node]
            row.tokens += tokens
            row.positions += range(tree.length(node) - len(tokens), tree.length(node))
            row.spans[node] = range(start + tree.context_tokens.get(node, 0), len(row))
            self._spans[node] = slice(start, len(row))
        self._read.update(self._spans)
        return [row] if self._spans else []

    def _attend(
        self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        outputs = []
        for node, span in self._spans.items():
            self._kept[layer, node] = key[:, :, span], value[:, :, span]
            seen = (self._kept[layer, earlier] for earlier in self._tree.branch(node))
            keys, values = (torch.cat(parts, dim=2) for parts in zip(*seen, strict=True))
            own, length = span.stop - span.start, keys.shape[2]
            causal = query.new_ones(own, length, dtype=torch.bool).tril(length - own)
            outputs.append(
                scaled_dot_product_attention(
                    query[:, :, span], keys, values, causal, scale=scale, enable_gqa=True
                ).transpose(1, 2)
            )
        return torch.cat(outputs, dim=1)


@contextmanager
def _own_attention(model: RewardModel) -> Iterator[None]:
    config = model.network.config
    usual, config._attn_implementation = config._attn_implementation, ATTENTION
    try:
        yield
    finally:
        config._attn_implementation = usual


@torch.no_grad()
def reads_stepwise(model: RewardModel) -> bool:
    """Whether this base gives the same states a step at a time, as those with plain attention do."""
    tree, [branch, _] = model.probe()

    def stepwise() -> Tensor:
        cache = _KeyValueCache(tree)
        with _own_attention(model):
            return torch.cat([model.states(cache.pack([node]))[0] for node in branch])

    return model.shares_prefixes and model.gives(model.states(pack(tree, [branch], 0))[0], stepwise)


def step_scores(
    model: RewardModel,
    features: FeatureCache,
    tree: PrefixTree,
    branches: Sequence[Branch],
    reads_on: Callable[[int, Sequence[float]], bool],
) -> list[list[float]]:
    """Score each branch's steps for as long as `reads_on` says so, given its index and its scores so far."""
    cache, known = _KeyValueCache(tree), dict[int, float]()
    scores: list[list[float]] = [[] for _ in branches]
    going = list(range(len(branches)))
    while going := [i for i in going if len(scores[i]) + 1 < len(branches[i]) and reads_on(i, scores[i])]:
        nodes = {index: branches[index][len(scores[index]) + 1] for index in going}
        with _own_attention(model):
            for batch in features.features(tree, set(nodes.values()), cache.pack):
                known |= {node: step.score for node, step in model.predict(batch).items()}
        for index, node in nodes.items():
            scores[index].append(known[node])
    return scores
