"""Branches of a prefix tree laid out as sequences, and sequences as batches."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from random import Random
from typing import Any

from rewardmodel.network.encoding import Branch, PrefixTree

# The length at which attention under a dense mask costs a small model as much as the rest of a layer.
ATTENTION_PARITY = 3000


@dataclass
class Pack:
    """A tree in depth-first order, so that a token is seen by those from itself up to its `reach`."""

    tokens: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    reach: list[int] = field(default_factory=list)
    # The index of the token that each token follows in its own solution; -1 for the first.
    previous: list[int] = field(default_factory=list)
    # Where the nodes lie, without their context. A prefix that an earlier pack holds too is left out, so that
    # it counts once.
    spans: dict[int, range] = field(default_factory=dict)
    # For a pack that goes on from tokens which were read earlier: the attention that still has those.
    attend: Callable[..., Any] | None = None

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def forks(self) -> bool:
        return self.positions[-1] != len(self) - 1


def pack(tree: PrefixTree, branches: Iterable[Branch], limit: int) -> list[Pack]:
    """Lay out every branch in packs. A pack that forks has at most `limit` tokens; 0 gives no forks."""
    ordered = sorted(set(branches))
    leaves = [branch for branch, after in pairwise([*ordered, ()]) if after[: len(branch)] != branch]
    groups: list[list[Branch]] = []
    size = 0
    for before, leaf in pairwise([(), *leaves]):
        shared = max((tree.length(a) for a, b in zip(before, leaf, strict=False) if a == b), default=0)
        size += tree.length(leaf[-1]) - shared
        if not shared or size > min(_best_size(shared), limit):
            groups.append([])
            size = tree.length(leaf[-1])
        groups[-1].append(leaf)
    placed: set[int] = set()
    return [_lay_out(tree, group, placed) for group in groups]


def _best_size(prefix: int) -> float:
    """The cheapest pack length, given that each pack rereads the prefix and attention is quadratic."""
    return prefix + math.sqrt(prefix * (prefix + ATTENTION_PARITY))


def _lay_out(tree: PrefixTree, leaves: Sequence[Branch], placed: set[int]) -> Pack:
    result = Pack()
    spans: dict[int, range] = {}
    reach: dict[int, int] = {}
    for leaf in leaves:
        previous = -1
        for node in leaf:
            if node not in spans:
                tokens = tree.tokens[node]
                spans[node] = range(len(result), len(result) + len(tokens))
                result.tokens += tokens
                result.positions += range(tree.length(node) - len(tokens), tree.length(node))
                result.previous += [previous, *spans[node][:-1]]
            previous = spans[node][-1]
        reach.update(dict.fromkeys(leaf, len(result)))
    result.reach = [reach[node] for node, span in spans.items() for _ in span]
    own = {node: span[tree.context_tokens.get(node, 0) :] for node, span in spans.items()}
    result.spans = {node: span for node, span in own.items() if node not in placed}
    placed.update(spans)
    return result


def batches(packs: Sequence[Pack], tokens: int, random: Random | None = None) -> list[list[Pack]]:
    """Group packs of similar length into batches of `tokens`, padding included. `random` shuffles them."""
    groups: list[list[Pack]] = []
    width = 0
    for item in sorted(packs, key=lambda item: len(item) * (random.uniform(0.9, 1.1) if random else 1)):
        width = max(width, len(item))
        if not groups or width * (len(groups[-1]) + 1) > tokens:
            groups.append([])
            width = len(item)
        groups[-1].append(item)
    if random:
        random.shuffle(groups)
    return groups
