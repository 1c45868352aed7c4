"""The interface of anything that scores solutions, so that its callers need not import torch."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from rewardmodel.core.records import Kind
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.text.solutions import Solution


class SolutionScorer(Protocol):
    @property
    def kind(self) -> Kind: ...

    @property
    def max_tokens(self) -> int: ...

    @property
    def device(self) -> str:
        """Where it runs, in words for a log."""

    def stream(self, solutions: Iterable[Solution]) -> Iterator[ScoredSolution]:
        """Score pairs of a problem and its solution, which is raw text, steps or messages, in order."""
