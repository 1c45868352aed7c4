"""A language model's surprisal at a step's numbers. A number that it did not expect is often a wrong one."""

import re
from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

WIDTH = 6
# Beside thousands of hidden features, a few would be penalized out of sight. Each weighs as this many.
WEIGHT = 20
# Keeps the logarithm of a number that was certain within bounds.
FLOOR = 0.01
NUMBER = re.compile(r"[Ġ▁ ]?[0-9]+")


def number_tokens(tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    return frozenset(index for piece, index in tokenizer.get_vocab().items() if NUMBER.fullmatch(piece))


def features(states: Tensor, tokens: Sequence[int], numbers: frozenset[int], embeddings: Tensor) -> Tensor:
    """Sum up the surprisal and the entropy at one step's numbers. A step with none gives zeros.

    `states` are the last layer's, one for each of `tokens`. The embeddings are tied, so they give the logits.
    """
    places = [place for place in range(1, len(tokens)) if tokens[place] in numbers]
    if not places:
        return states.new_zeros(WIDTH)
    before = states[[place - 1 for place in places]].to(embeddings.dtype)
    log_probabilities = (before @ embeddings.T).float().log_softmax(-1)
    surprisal = -log_probabilities[range(len(places)), [tokens[place] for place in places]]
    entropy = -(log_probabilities.exp() * log_probabilities).sum(-1)
    excess = (surprisal - entropy).max().clamp(min=0)
    summary = [surprisal.max(), surprisal.mean(), surprisal.sum(), surprisal[-1], excess, entropy.max()]
    return (torch.stack(summary) + FLOOR).log()
