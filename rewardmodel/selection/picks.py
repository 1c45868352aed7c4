"""What selection strategies are made of: a pool to read, picks, and a batch that is being filled."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardmodel.core.records import Grade

WRONG_SHARE = 0.8


class Reason(StrEnum):
    """Why a solution was picked."""

    CONVINCING_WRONG = "convincing-wrong"
    TOP_SCORING = "top-scoring"
    UNCERTAIN = "uncertain"
    UNIFORM = "uniform"
    VALIDATION = "validation"


# Whatever a batch's strategy, its uniform share and its validation picks do not depend on a model's scores.
MODEL_REASONS = tuple(reason for reason in Reason if reason not in (Reason.UNIFORM, Reason.VALIDATION))


class Candidate(NamedTuple):
    solution: int
    problem: int
    grade: str
    score: float = 0.0
    """What the strategy ranks by: the solution's score, or the model's uncertainty about it."""


class Pick(NamedTuple):
    candidate: Candidate
    reason: Reason


# Gives the candidates from the best down, and is read only as far as needed. With a grade, only those.
Ranking = Callable[[Grade | None], Iterable[Candidate]]


class Pool(NamedTuple):
    """The solutions that may be picked, in the orders in which strategies read them."""

    best_first: Ranking
    shuffled: Ranking


@dataclass
class Selection:
    """A batch's picks so far, with the limits that they must keep and any notes for the researcher."""

    size: int
    per_problem: int | None = None
    wrong_share: float = WRONG_SHARE
    picks: list[Pick] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def fill(self, candidates: Iterable[Candidate], reason: Reason, up_to: int | None = None) -> None:
        """Take candidates in their order until the batch has `up_to` picks, or is full."""
        wanted = self.size if up_to is None else up_to
        picked = {pick.candidate.solution for pick in self.picks}
        of_problem = Counter(pick.candidate.problem for pick in self.picks)
        for candidate in candidates if len(self.picks) < wanted else ():
            if candidate.solution not in picked and of_problem[candidate.problem] < (
                self.per_problem or self.size
            ):
                self.picks.append(Pick(candidate, reason))
                of_problem[candidate.problem] += 1
                if len(self.picks) == wanted:
                    return


def order(solutions: ArrayLike, scores: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    """Indices from the highest score down. The seed breaks ties, whatever order the solutions come in."""
    by_id = np.argsort(solutions, kind="stable")
    shuffled = np.random.default_rng(seed % 2**64).permutation(by_id)
    return shuffled if scores is None else shuffled[np.argsort(-np.asarray(scores)[shuffled], kind="stable")]
