"""From the scores of steps to rewards on a policy's tokens."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from rewardmodel.core.errors import Refusal
from rewardmodel.scoring.scores import ScoredSolution

# What a tokenizer decodes the first bytes of a character to. A character has at most four.
_PARTIAL, _MOST_BYTES = "\ufffd", 4


def token_rewards(result: ScoredSolution, token_ids: Iterable[int], tokenizer: Any) -> list[float]:
    """Return a reward for each token: a step's score on that step's last token, and 0 on the others.

    Args:
        result: The scores of `tokenizer.decode(token_ids)`, with or without the special tokens. One that is
            over the token limit has no step scores, and gives only zeros.
        token_ids: The completion as the policy sampled it, without the prompt. It is never tokenized again,
            since that can give other tokens.
        tokenizer: The policy's. Only its `decode` is used.
    """
    ids = [int(token) for token in token_ids]
    rewards = [0.0] * len(ids)
    if result.step_scores:
        decode = _matching_decoder(result, ids, tokenizer)
        for end, score in zip(result.ends, result.step_scores, strict=True):
            rewards[_tokens_up_to(end, decode, len(ids)) - 1] += score
    return rewards


def _matching_decoder(result: ScoredSolution, ids: list[int], tokenizer: Any) -> Callable[[int], str]:
    """Return what decodes the first so many tokens, in the way that gave the text that was scored."""
    last_words = ["".join(step.split()[-1:]) for step in result.steps]
    for skip in (True, False):
        text = tokenizer.decode(ids, skip_special_tokens=skip)
        ends = zip(result.ends, last_words, strict=True)
        if ids and all(end <= len(text) and text[:end].rstrip().endswith(word) for end, word in ends):
            return cache(lambda count: tokenizer.decode(ids[:count], skip_special_tokens=skip))  # noqa: B023
    raise Refusal(
        "These tokens do not spell the solution that was scored. Give the completion's tokens alone."
    )


def _tokens_up_to(end: int, decode: Callable[[int], str], total: int) -> int:
    """The fewest tokens that spell the text up to the character offset `end`."""
    wanted = decode(total)[:end]

    def nearly_there(count: int) -> bool:
        # Looking ahead to a whole character makes this false and then true, as a binary search needs.
        ahead = map(decode, range(count, min(count + _MOST_BYTES, total + 1)))
        return next((text for text in ahead if not text.endswith(_PARTIAL)), decode(count)).startswith(wanted)

    first = bisect_left(range(total), True, lo=1, key=nearly_there)
    return next(count for count in range(first, total + 1) if decode(count).startswith(wanted))
