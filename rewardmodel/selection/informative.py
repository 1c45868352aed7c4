"""The strategy `informative`: the solutions whose labels should teach a PRM most about the whole pool.

A step is described by its word n-grams. An n-gram's *mass* is the model's expected error on the pool's
steps that have it, each weighted by its *reach*, the chance that a labeler gets as far as that step. After
n ratings about mass / (n + 1) of that error is left, so one more rating removes mass / ((n + 1)(n + 2)).
A solution is worth what its reachable steps remove, and solutions are picked greedily.

A wrong answer proves that some step is wrong, so reach and expected error are conditioned on the grade.
That is the idea behind `convincing-wrong`. Counting n-grams keeps it from finding one error many times.
Where flawed solutions are rare, class weights make them worth more, since the model lacks negatives most.
"""

import math
import operator
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Grade
from rewardmodel.selection.informative_features import CHARACTERS_PER_STEP, ngram_features
from rewardmodel.selection.picks import PoolSolution, RatedStep, shortlist_size

UNIFORM_SHARE = 0.2
"""The share of a batch that the caller draws uniformly, before these picks."""
RATED_LIMIT = 100_000
"""No more rated steps than this are read, so give the newest first."""

# Long solutions end the shortlist early, which bounds time and memory.
MAX_CHARACTERS, MAX_STEPS = 20_000_000, 200_000
STEPS_PER_SOLUTION = 40
CHUNK = 1000
CONTENDERS, NEAR_ENOUGH = 256, 0.95
# The score of a step about which nothing is known.
PRIOR_SCORE = 0.85
LEAST_DOUBT = 0.01
# Flawed solutions are rare if their expected share of the shortlist is under this.
RARE_FLAWS = 1 / 3
# The chance of each grade for a solution that has a wrong step, and for one that has none.
GRADE_LIKELIHOODS: dict[str, tuple[float, float]] = {Grade.WRONG: (0.8, 0.01), Grade.CORRECT: (0.2, 0.99)}

Floats = NDArray[np.float64]


class InformativePick(NamedTuple):
    id: int
    problem: int
    grade: str
    why: str
    """One sentence for a researcher. It gives away grades and scores, so a labeler must never see it."""


def pick(
    pool: Iterable[PoolSolution],
    size: int,
    *,
    rated: Iterable[RatedStep] = (),
    waiting: Iterable[PoolSolution] = (),
    in_batch: Sequence[PoolSolution] = (),
    per_problem: int | None = None,
    seed: int = 0,
) -> list[InformativePick]:
    """Up to `size` solutions of `pool`, best first. The same arguments give the same picks.

    Args:
        pool: Unlabelled solutions **in random order**. Only the first `shortlist_size(size)` are read, and
            fewer if they are long. Each may have step scores, only a score, or neither.
        rated: The steps that have a rating. Up to `RATED_LIMIT` are read.
        waiting: Solutions in open batches. Their steps count as rated, as far as a labeler is likely to read.
        in_batch: What this batch holds already, such as its uniform share. These count as waiting and
            towards `per_problem`, and are not picked again.
        per_problem: The most solutions of one problem in the batch.
        seed: Breaks ties.
    """
    taken = {solution.id for solution in in_batch}
    candidates = islice((s for s in _usable(pool) if s.id not in taken), shortlist_size(size))
    shortlist = _Shortlist.read(candidates, at_least=2 * size)
    if not shortlist.solutions:
        return []
    rated_steps = ((step.text, 1.0) for step in rated)
    waiting_steps = (
        pair
        for s in _usable(chain(in_batch, waiting))
        for pair in zip(s.steps, _forecast(s).reach, strict=False)
    )
    counts = shortlist.count(rated_steps) + shortlist.count(waiting_steps)
    used = Counter(solution.capped_by for solution in in_batch)
    return list(islice(_greedy(shortlist, counts, used, per_problem, seed), size))


def _usable(solutions: Iterable[PoolSolution]) -> Iterator[PoolSolution]:
    """Yield the solutions that have steps, and drop any scores that are not probabilities of those steps."""
    for solution in solutions:
        scores, score = solution.step_scores or (), solution.score
        if not solution.steps:
            continue
        if len(scores) == len(solution.steps) and all(0 <= p <= 1 for p in scores):
            yield solution._replace(score=math.prod(scores))
        else:
            yield solution._replace(step_scores=None, score=score if 0 <= (score or 0) <= 1 else None)


class _Forecast(NamedTuple):
    """What to expect of labelling a solution, step by step."""

    reach: list[float]
    error: list[float]
    """The root of the model's expected squared error on the step, if the labeler gets to it."""
    flawed: float
    """The chance that some step is wrong."""


def _forecast(solution: PoolSolution) -> _Forecast:
    count = len(solution.steps)
    each = solution.score ** (1 / count) if solution.score is not None else PRIOR_SCORE
    scores = solution.step_scores or [each] * count
    if_flawed, if_sound = GRADE_LIKELIHOODS.get(solution.grade, (1.0, 1.0))
    # From the last step back, `likelihood` is that of the grade, given that all earlier steps are sound.
    likelihood, sound, error = if_sound, [], []
    for score in reversed(scores):
        p = min(max(score, LEAST_DOUBT), 1 - LEAST_DOUBT)
        likelihood, after = p * likelihood + (1 - p) * if_flawed, likelihood
        posterior = p * after / likelihood
        sound.append(posterior)
        error.append(math.sqrt(posterior * (1 - p) ** 2 + (1 - posterior) * p**2))
    reach = accumulate(reversed(sound), operator.mul, initial=1.0)
    read = min(count, STEPS_PER_SOLUTION)
    return _Forecast(list(islice(reach, read)), error[::-1][:read], 1 - math.prod(sound))


def _class_weights(flawed: Floats) -> Floats:
    """Each solution's expected weight, if the flawed ones are to weigh as much in all as the sound ones."""
    share = flawed.mean()
    if share >= RARE_FLAWS:
        return np.ones_like(flawed)
    return np.asarray(1 - flawed + flawed * (1 - share) / share)


class _Summary(NamedTuple):
    """What is kept of a solution once its text is read."""

    id: int
    problem: int
    grade: str
    score: float | None
    step_scores: Sequence[float] | None
    capped_by: int | str


@dataclass(frozen=True)
class _Shortlist:
    solutions: list[_Summary]
    starts: NDArray[np.intp]
    """Solution i has the steps from `starts[i]` up to `starts[i + 1]`."""
    reach: Floats
    steps: csr_array
    """A row for each step, with a 1 in the column of each of its n-grams."""
    vocabulary: NDArray[np.uint32]
    """Each column's hash, sorted."""
    mass: Floats
    flawed: Floats

    @classmethod
    def read(cls, pool: Iterable[PoolSolution], at_least: int) -> Self:
        solutions: list[_Summary] = []
        reach, error, flawed, starts = array("d"), array("d"), array("d"), [0]

        def texts() -> Iterator[str]:
            characters = 0
            for s in pool:
                forecast = _forecast(s)
                reach.extend(forecast.reach)
                error.extend(forecast.error)
                flawed.append(forecast.flawed)
                starts.append(len(reach))
                scores = s.step_scores and s.step_scores[:STEPS_PER_SOLUTION]
                solutions.append(_Summary(s.id, s.problem, s.grade, s.score, scores, s.capped_by))
                for step in s.steps[:STEPS_PER_SOLUTION]:
                    characters += min(len(step), CHARACTERS_PER_STEP)
                    yield step[:CHARACTERS_PER_STEP]
                if len(solutions) >= at_least and (characters > MAX_CHARACTERS or len(reach) > MAX_STEPS):
                    return

        widths, hashes = [np.zeros(1, np.intp)], [np.zeros(0, np.uint32)]
        for chunk in batched(texts(), CHUNK):
            indices, features = ngram_features(chunk)
            widths.append(np.bincount(indices))
            hashes.append(features)
        features = np.concatenate(hashes)
        vocabulary, columns = np.unique(features, return_inverse=True)
        steps = csr_array(
            (np.ones(len(columns), np.float32), columns.astype(np.int32), np.concatenate(widths).cumsum()),
            shape=(len(reach), len(vocabulary)),
        )
        mass = (np.array(reach) * error) @ steps
        return cls(solutions, np.array(starts), np.array(reach), steps, vocabulary, mass, np.array(flawed))

    def count(self, steps: Iterable[tuple[str, float]]) -> Floats:
        """For each n-gram, the summed weight of the first `RATED_LIMIT` of `steps` that have it."""
        counts = np.zeros(len(self.vocabulary))
        for chunk in batched(islice(steps, RATED_LIMIT), CHUNK):
            texts, weights = zip(*chunk, strict=True)
            indices, features = ngram_features(texts)
            columns = np.searchsorted(self.vocabulary, features) % len(counts)
            known = self.vocabulary[columns] == features
            np.add.at(counts, columns[known], np.array(weights)[indices[known]])
        return counts

    def shares(self) -> csr_array:
        """A row for each solution: how much of each n-gram's gain it earns, for the cost of reading it."""
        cost = (1 + np.add.reduceat(self.reach, self.starts[:-1])) / _class_weights(self.flawed)
        weights = self.reach / np.diff(self.steps.indptr) / np.repeat(cost, np.diff(self.starts))
        return csr_array((weights.astype(np.float32), np.arange(len(weights)), self.starts)) @ self.steps


def _gain(mass: Floats, counts: Floats) -> Floats:
    return mass / ((counts + 1) * (counts + 2))


def _greedy(
    shortlist: _Shortlist, counts: Floats, used: Counter[int | str], per_problem: int | None, seed: int
) -> Iterator[InformativePick]:
    """Yield picks greedily: each is the best solution that is left, given the picks before it."""
    shares, gain = shortlist.shares(), _gain(shortlist.mass, counts).astype(np.float32)
    left = np.random.default_rng(seed % 2**64).permutation(len(shortlist.solutions))
    problems = np.array([solution.capped_by for solution in shortlist.solutions], dtype=object)
    is_open = np.array([used[problem] < (per_problem or math.inf) for problem in problems.tolist()])
    while len(left := left[is_open[left]]):
        # A pick can only lower the worth of others. So until every contender has fallen clearly below the
        # best of the rest, only the contenders need to be valued again.
        worth = (shares @ gain)[left]
        ranking = np.argsort(-worth, kind="stable")
        contenders = left[ranking[:CONTENDERS]]
        bar = worth[ranking[CONTENDERS]] * NEAR_ENOUGH if len(left) > CONTENDERS else 0.0
        rows = shares[contenders]
        while (worth := np.where(is_open[contenders], rows @ gain, -1.0)).max() >= bar:
            best = contenders[worth.argmax()]
            solution = shortlist.solutions[best]
            first, last = shortlist.starts[best : best + 2]
            bounds = shortlist.steps.indptr[first : last + 1]
            columns, widths = shortlist.steps.indices[bounds[0] : bounds[-1]], np.diff(bounds)
            reach, offsets = shortlist.reach[first:last], bounds[:-1] - bounds[0]
            step = int(np.argmax(reach * np.add.reduceat(gain[columns], offsets) / widths))
            unrated = float(np.mean(counts[columns[offsets[step] :][: widths[step]]] < 0.5))
            yield InformativePick(
                solution.id, solution.problem, solution.grade, _why(solution, step, unrated)
            )

            np.add.at(counts, columns, np.repeat(reach, widths))
            gain[columns] = _gain(shortlist.mass[columns], counts[columns])
            is_open[best] = False
            used[solution.capped_by] += 1
            if used[solution.capped_by] == per_problem:
                is_open[problems == solution.capped_by] = False


def _why(solution: _Summary, step: int, unrated: float) -> str:
    """Explain a pick. `step` adds most to its worth, and `unrated` is that step's share of new n-grams."""
    if unrated > 0.75:
        wording = "is unlike any step rated or picked so far"
    elif unrated > 0:
        wording = "has wording that no rated or picked step has"
    else:
        wording = "has wording that is rated seldom for how often the pool has it"
    novelty = f"step {step + 1} {wording}"
    if solution.grade == Grade.WRONG and (solution.score or 0) >= 0.5:
        return f"The answer is wrong, yet the model scores the solution {solution.score:.2f}, and {novelty}."
    if solution.step_scores and 0.1 < (score := solution.step_scores[step]) < 0.9:
        return f"{novelty.capitalize()}, and the model is unsure of it, with a score of {score:.2f}."
    if solution.grade == Grade.WRONG:
        return f"The answer is wrong, so there is an error to find, and {novelty}."
    return f"{novelty.capitalize()}."
