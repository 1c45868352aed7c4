"""Steps as sets of hashed word n-grams, so that two steps can be alike without being equal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

ORDERS = (2, 3, 5)
FEATURES_PER_STEP = 16
CHARACTERS_PER_STEP = 600
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_SPACE, _LETTER, _DIGIT, _OTHER = range(4)
_KINDS = np.array(
    [_SPACE if c.isspace() else _LETTER if c.isalpha() else _DIGIT if c.isdigit() else _OTHER
     for c in map(chr, range(128))],
    np.int8,
)  # fmt: skip
_POWERS = np.full(256, _MIXER).cumprod()


def _tokenize(steps: Sequence[str]) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
    """A hash of every token of `steps`, and how many tokens each step has.

    A token is a run of ASCII letters, a run of digits, or any other one character, which also suits scripts
    that have no spaces. A regular expression would take several times as long as all the rest of a pick.
    """
    texts = [f"{step[:CHARACTERS_PER_STEP].lower().strip() or '.'} " for step in steps]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", errors="replace"), np.uint32)
    kinds = _KINDS.take(codes, mode="clip")
    starts = np.flatnonzero((kinds == _OTHER) | (np.diff(kinds, prepend=np.int8(_SPACE)) != 0))
    offsets = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    hashes = np.add.reduceat(codes * _POWERS[offsets.astype(np.uint8)], starts)
    is_word = kinds[starts] != _SPACE
    ends = np.searchsorted(starts[is_word], np.cumsum([len(text) for text in texts]))
    return hashes[is_word], np.diff(ends, prepend=0)


def ngram_features(steps: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """Pairs of a step's index and the hash of one of its n-grams, in the order of the steps.

    A step keeps the `FEATURES_PER_STEP` n-grams with the lowest hashes. This is MinHash: steps that share
    much of their text share as much of their sample. A step shorter than an n-gram counts as one.
    """
    words, lengths = _tokenize(steps)
    step = np.repeat(np.arange(len(steps), dtype=np.uint64), lengths)
    length = np.repeat(lengths, lengths)
    remaining = np.repeat(lengths.cumsum(), lengths) - np.arange(len(words))

    rolling, keys = np.zeros_like(words), []
    for order in range(1, max(ORDERS) + 1):
        rolling = (rolling ^ (rolling >> _HALF) ^ np.roll(words, 1 - order)) * _MIXER
        starts = remaining >= order if order in ORDERS else (remaining == order) & (length == order)
        keys.append(step[starts] << _HALF | rolling[starts] >> _HALF)
    pairs = np.sort(np.concatenate(keys))
    pairs = pairs[np.diff(pairs, prepend=~pairs[:1]) != 0]
    indices = (pairs >> _HALF).astype(np.int32)
    kept = np.ones(len(pairs), bool)
    kept[FEATURES_PER_STEP:] = indices[FEATURES_PER_STEP:] != indices[:-FEATURES_PER_STEP]
    return indices[kept], pairs[kept].astype(np.uint32)
