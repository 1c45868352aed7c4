"""What selection strategies are made of: a pool to read, picks, and a batch that is being filled."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rewardmodel.core.records import Grade, Rating

WRONG_SHARE = 0.8
SHORTLIST = 20_000


class Reason(StrEnum):
    """Why a solution was picked."""

    CONVINCING_WRONG = "convincing-wrong"
    TOP_SCORING = "top-scoring"
    UNCERTAIN = "uncertain"
    INFORMATIVE = "informative"
    DISAGREEMENT = "disagreement"
    FILTERED = "filtered"
    UNIFORM = "uniform"
    VALIDATION = "validation"


# Whatever a batch's strategy, its uniform share and its validation picks do not depend on a model's scores.
MODEL_REASONS = tuple(reason for reason in Reason if reason not in (Reason.UNIFORM, Reason.VALIDATION))

_EXPLANATIONS = {
    Reason.CONVINCING_WRONG: "The answer is wrong, and the model scores it above other wrong answers.",
    Reason.TOP_SCORING: "It has the highest score of what was left.",
    Reason.UNCERTAIN: "The model is unsure of a step that comes before any error that it sees.",
    Reason.INFORMATIVE: "Its steps are common in the pool, and seldom rated.",
    Reason.DISAGREEMENT: "The judges' votes differ on its first error.",
    Reason.FILTERED: (
        "Drawn at random, but only from what scores or verdicts left in, so its label is biased."
    ),
    Reason.UNIFORM: "Drawn at random, so its label is unbiased.",
    Reason.VALIDATION: "Drawn at random from validation problems, to measure models.",
}


class Candidate(NamedTuple):
    solution: int
    problem: int
    grade: str
    score: float = 0.0
    """What the strategy ranks by: the solution's score, or the model's uncertainty about it. NaN if none."""
    group: str | None = None

    @property
    def capped_by(self) -> int | str:
        """The cap on picks for a problem goes by the group, where there is one."""
        return self.problem if self.group is None else self.group


class Pick(NamedTuple):
    candidate: Candidate
    reason: Reason
    detail: str = ""

    @property
    def why(self) -> str:
        """One sentence for a researcher. It gives away grades and scores, so a labeler must never see it."""
        return self.detail or _EXPLANATIONS[self.reason]

    @property
    def score(self) -> float | None:
        """The figure that it was picked by, if there was one."""
        at_random = self.reason in (Reason.UNIFORM, Reason.FILTERED, Reason.VALIDATION)
        return None if at_random or math.isnan(self.candidate.score) else self.candidate.score


class PoolSolution(NamedTuple):
    id: int
    problem: int
    grade: str
    """A `Grade`, which is undecided where there is no reference answer."""
    steps: Sequence[str]
    step_scores: Sequence[float] | None = None
    """For each step, the chance that it is not wrong."""
    score: float | None = None
    """Of the whole solution. It is used only where there are no step scores."""
    group: str | None = None

    @property
    def capped_by(self) -> int | str:
        return self.problem if self.group is None else self.group


class RatedStep(NamedTuple):
    text: str
    rating: Rating | int


class Contents(Protocol):
    """The steps of a project's solutions, for a strategy that reads them."""

    def read(self, candidates: Iterable[Candidate]) -> Iterable[PoolSolution]:
        """Each candidate with its steps and scores, in the same order, and only as far as is read."""

    def rated(self) -> Iterable[RatedStep]:
        """The steps that a model can be trained on, newest first."""

    def waiting(self) -> Iterable[PoolSolution]:
        """The solutions that open batches still want a label for."""


# Gives the candidates from the best down, and is read only as far as needed. With a grade, only those.
Ranking = Callable[[Grade | None], Iterable[Candidate]]


class Pool(NamedTuple):
    """The solutions that may be picked, in the orders in which strategies read them."""

    best_first: Ranking
    shuffled: Ranking
    contents: Contents | None = None


@dataclass
class Selection:
    """A batch's picks so far, with the limits that they must keep and any notes for the researcher."""

    size: int
    per_problem: int | None = None
    wrong_share: float = WRONG_SHARE
    seed: int = 0
    picks: list[Pick] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def fill(self, candidates: Iterable[Candidate], reason: Reason, up_to: int | None = None) -> None:
        """Take candidates in their order until the batch has `up_to` picks, or is full."""
        wanted = self.size if up_to is None else up_to
        picked = {pick.candidate.solution for pick in self.picks}
        of_problem = Counter(pick.candidate.capped_by for pick in self.picks)
        for candidate in candidates if len(self.picks) < wanted else ():
            if candidate.solution not in picked and of_problem[candidate.capped_by] < (
                self.per_problem or self.size
            ):
                self.picks.append(Pick(candidate, reason))
                of_problem[candidate.capped_by] += 1
                if len(self.picks) == wanted:
                    return


def shortlist_size(size: int) -> int:
    """The size of the uniform sample of the pool from which a strategy that reads steps chooses `size`."""
    return max(SHORTLIST, 3 * size)


def order(solutions: ArrayLike, scores: ArrayLike | None, seed: int) -> NDArray[np.intp]:
    """Indices from the highest score down. The seed breaks ties, whatever order the solutions come in."""
    by_id = np.argsort(solutions, kind="stable")
    shuffled = np.random.default_rng(seed % 2**64).permutation(by_id)
    return shuffled if scores is None else shuffled[np.argsort(-np.asarray(scores)[shuffled], kind="stable")]
