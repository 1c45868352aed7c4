"""How often a way of choosing among N samples of one problem finds a right answer."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardmodel.evaluation.candidates import EvaluatedSolution

# A vote is averaged over this many random subsets, as in the paper, or over all subsets if there are fewer.
DRAWS = 400


def sizes(pool: int) -> list[int]:
    """Return the values of N to report: each power of two up to the pool's size, and that size."""
    return sorted({*(2**power for power in range(pool.bit_length())), pool})


class Pool:
    """One problem's samples. N are drawn without replacement, or all of them if there are fewer."""

    def __init__(self, samples: Sequence[EvaluatedSolution]) -> None:
        self.samples = samples
        self._right = np.array([sample.correct for sample in samples], dtype=float)
        answers = {answer: i for i, answer in enumerate(dict.fromkeys(s.answer for s in samples if s.answer))}
        # This is a one-hot matrix, with a row for each sample and a column for each distinct answer.
        self._gives = np.zeros((len(samples), len(answers)))
        for row, sample in enumerate(samples):
            if sample.answer:
                self._gives[row, answers[sample.answer]] = 1

    def random(self) -> float:
        return float(self._right.mean())

    def oracle(self, ns: Sequence[int]) -> list[float]:
        return self._expected(self._right, ns)

    def ranked(self, scores: Sequence[Any], ns: Sequence[int]) -> list[float]:
        """Return the accuracy of the top score at each N. Unscored samples rank low, unanswered ones last."""
        places = [
            (0,) if not sample.answer else (1,) if score is None else (2, score)
            for sample, score in zip(self.samples, scores, strict=True)
        ]
        order = {place: rank for rank, place in enumerate(sorted(set(places)))}
        return self._expected(np.array([order[place] for place in places]), ns)

    def _expected(self, merit: NDArray[np.float64], ns: Sequence[int]) -> list[float]:
        """Return the exact expected accuracy, at each N, of choosing the sample with the highest merit.

        The k-th best of M samples wins in C(M - k, N - 1) of the C(M, N) draws. Ties are broken at random.
        """
        _, level, counts = np.unique(-merit, return_inverse=True, return_counts=True)
        right = np.repeat(np.bincount(level, self._right) / counts, counts)
        size = len(right)
        left = size - np.arange(size)
        expectations = []
        for n in (min(n, size) for n in ns):
            # For each rank, this is the chance that no sample of a better rank was drawn.
            unbeaten = np.cumprod(np.concatenate([[1], np.maximum(left - n, 0) / left]))
            expectations.append(float(-np.diff(unbeaten) @ right))
        return expectations

    def voted(self, weights: Sequence[float], ns: Sequence[int]) -> list[float]:
        """Return the accuracy of a weighted vote at each N. Ties are broken at random."""
        right = (self._right @ self._gives) / self._gives.sum(0)
        expectations = []
        for n in ns:
            drawn = _draws(len(self.samples), min(n, len(self.samples)))
            present = drawn @ self._gives > 0
            votes = np.where(present, (drawn * np.asarray(weights)) @ self._gives, -np.inf)
            top = votes.max(1, keepdims=True, initial=-np.inf)
            winners = present & np.isclose(votes, top, rtol=1e-9, atol=0)
            expectations.append(float(np.mean(winners @ right / np.maximum(winners.sum(1), 1))))
        return expectations


@lru_cache(maxsize=32)
def _draws(size: int, n: int) -> NDArray[np.float64]:
    """Return subsets of `n` out of `size` samples, as rows with a 1 for each sample that is drawn."""
    if n == 1 or math.comb(size, n) <= DRAWS:
        chosen = np.array(list(combinations(range(size), n)))
    else:
        chosen = np.random.default_rng([size, n]).random((DRAWS, size)).argsort(1)[:, :n]
    drawn = np.zeros((len(chosen), size))
    np.put_along_axis(drawn, chosen, 1, axis=1)
    return drawn
