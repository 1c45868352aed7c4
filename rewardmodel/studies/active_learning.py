"""The study of active learning: selection strategies compared at the same budgets.

Every arm starts from the same uniform labels, which train the first selector and count in its budget.
"""

from collections.abc import Iterable, Iterator, Sequence
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation.candidates import grouped
from rewardmodel.network.scoring import Scorer
from rewardmodel.scoring.scores import ScoredSolution, uncertainty
from rewardmodel.selection import strategies
from rewardmodel.selection.picks import Candidate, PoolSolution, RatedStep, shortlist_size
from rewardmodel.selection.strategies import Signal, Strategy
from rewardmodel.studies import efficiency, measures, panels, trials
from rewardmodel.studies.material import Item, Labels
from rewardmodel.studies.measures import Measure
from rewardmodel.studies.trials import Design, Result, Run

UNIFORM = "uniform"
ARMS: dict[str, dict[str, Any]] = {
    UNIFORM: {"strategy": Strategy.UNIFORM},
    # Finished runs are kept under these values, so a change to a strategy needs a new `version`.
    f"{Strategy.INFORMATIVE}, retrained": {"strategy": Strategy.INFORMATIVE, "retrain": True, "version": 2},
    **{
        f"{strategy}, {'retrained' if retrain else 'fixed'}": {"strategy": strategy, "retrain": retrain}
        for strategy in (Strategy.CONVINCING_WRONG, Strategy.UNCERTAINTY)
        for retrain in (False, True)
    },
    f"{Strategy.HALF_UNIFORM}, fixed": {"strategy": Strategy.HALF_UNIFORM},
}
SPLITS = ("validation", "test")
# Each cost's name in a report, and its key in the result of a round.
COSTS = {"solutions": "size", "steps": "steps"}
# For each solution of a pool that the selector has scored, its scores by its index.
Scores = dict[int, ScoredSolution]


class _Contents(NamedTuple):
    """What a strategy that reads steps may see: the pool's text and scores, and only the revealed labels."""

    pool: Sequence[Item]
    scores: Scores
    known: Sequence[Item]
    labels: Labels

    def read(self, candidates: Iterable[Candidate]) -> Iterator[PoolSolution]:
        for index, problem, grade, *_ in candidates:
            scored = self.scores.get(index)
            yield PoolSolution(
                index, problem, grade, self.pool[index].steps, scored.step_scores if scored else None
            )

    def rated(self) -> Iterator[RatedStep]:
        for item in reversed(self.known):
            pairs = zip(item.steps, self.labels.ratings(item) or (), strict=False)
            yield from (RatedStep(step, rating) for step, rating in pairs if rating is not None)

    def waiting(self) -> list[PoolSolution]:
        return []


class ActiveLearning(Design):
    # One unlucky training run would otherwise decide the learning rate, or bend an arm's whole curve.
    tuning_seeds = 3
    restarts_if_stalled = True

    def require_test_data(self) -> None:
        if not measures.possible(self.material.test):
            raise Refusal(
                "This study needs test problems with both right and wrong samples, or with labels on both "
                "flawed and clean solutions. Import, sample or label more."
            )

    def arms(self) -> list[Labels]:
        self.require_enough("labelled solutions, or a teacher")
        return [self._labels()]

    def _labels(self) -> Labels:
        """True labels if the whole pool has them, and otherwise a teacher's, which can label any pick."""
        pool = self.material.pool
        taught = any(item.taught for item in pool) and not all(item.truth for item in pool)
        return Labels.TAUGHT_STEPS if taught else Labels.TRUE_STEPS

    def items(self) -> list[Item]:
        return list(filter(self._labels().ratings, self.material.pool))

    def sizes(self) -> list[int]:
        """The budgets stop at half of the pool, beyond which every strategy would pick much the same."""
        largest = min(self.material.largest, len(self.items()) // 2)
        return [largest >> halvings for halvings in reversed(range(self.scale.sizes))]

    def tuning_measure(self) -> str | None:
        """First-error F1 where there are labels for it, since it is less noisy than best-of-N."""
        return next(reversed(measures.possible(self.validation())), None)

    def validate(self, scorer: Scorer) -> float:
        measure = measures.possible(self.validation())[-1]
        return measure.of(self._measured(scorer, ["validation"])["validation"][measure])

    def runs(self, rates: dict[str, float]) -> list[Run]:
        return [
            {"arm": arm, "seed": seed, "rate": rates[self._labels()], "splits": SPLITS, **how}
            for seed in range(self.scale.seeds)
            for arm, how in ARMS.items()
        ]

    def perform(self, run: Run) -> Result:
        labels, seed, sizes = self._labels(), run["seed"], self.sizes()
        everything, start = self.drawn(len(self.items()), seed), sizes[0] // 2
        known, pool = everything[:start], everything[start:]
        # The pool is in random order, and stays so.
        left, scores, rounds = list(range(len(pool))), Scores(), []
        if run["strategy"] != UNIFORM:
            with self.trained(known, labels, seed, run["rate"]) as scorer:
                scores = self._scores(scorer, pool, left, run)
        for size in sizes:
            picks = self.pick(pool, left, scores, known, size - len(known), run)
            known += [pool[index] for index in picks]
            left = sorted(set(left).difference(picks))
            Random(f"{seed} {size}").shuffle(left)
            with self.trained(known, labels, seed, run["rate"]) as scorer:
                measured = self._measured(scorer, run["splits"])
                if run.get("retrain") and size < sizes[-1]:
                    scores = self._scores(scorer, pool, left, run)
            rounds.append({"size": size, "steps": labels.steps(known), **measured})
        return {"arm": run["arm"], "rounds": rounds, "picks": _described(known[start:], labels)}

    def _scores(self, scorer: Scorer, pool: Sequence[Item], left: list[int], run: Run) -> Scores:
        """Score the solutions that the strategy will read, with those of one problem together."""
        if Strategy(run["strategy"]).signal is Signal.STEP_SCORES:
            left = left[: shortlist_size(self.sizes()[-1])]
        indices = sorted(left, key=lambda index: pool[index].problem)
        return dict(zip(indices, trials.score(scorer, [pool[index] for index in indices]), strict=True))

    def pick(
        self, pool: Sequence[Item], left: list[int], scores: Scores, known: list[Item], count: int, run: Run
    ) -> list[int]:
        """Choose `count` of `left`, which are indices into `pool` in random order."""
        problems = {problem: number for number, problem in enumerate(dict.fromkeys(i.problem for i in pool))}
        strategy = Strategy(run["strategy"])
        if strategy.signal is Signal.STEP_SCORES:
            left = left[: shortlist_size(count)]
        candidates = (
            Candidate(i, problems[pool[i].problem], pool[i].grade, _merit(scores.get(i), strategy))
            for i in left
        )
        contents = _Contents(pool, scores, known, self._labels())
        picks = strategies.select(candidates, strategy, count, seed=run["seed"], contents=contents)
        return [pick.candidate.solution for pick in picks]

    def _measured(self, scorer: Scorer, splits: Sequence[str]) -> dict[str, dict[str, measures.Rows]]:
        """Measure a model on each split, at the threshold that suits it on validation problems."""
        parts = {split: getattr(self.material, split) for split in ("validation", *splits)}
        scored = {split: trials.candidates(part, trials.score(scorer, part)) for split, part in parts.items()}
        threshold = measures.threshold(scored["validation"])
        return {
            split: {m: measures.rows(m, scored[split], threshold) for m in measures.possible(parts[split])}
            for split in splits
        }

    def read(self, results: list[Result]) -> dict[str, Any]:
        material, measured = self.material, measures.possible(self.material.test)
        titles = {Measure.BEST_OF_N: f"Best-of-{self.largest_n()}", Measure.FIRST_ERROR: "First-error F1"}
        ratios = {split: efficiencies(results, split) for split in SPLITS}
        figure, findings = [], []
        for measure in measured:
            points = [
                panels.Measured(result["arm"], one["size"], one["steps"], measure.of(one["test"][measure]))
                for result in results
                for one in result["rounds"]
            ]
            baselines = measures.baselines(measure, material.validation, material.test)
            y_name = panels.ACCURACY if measure is Measure.BEST_OF_N else "F1, %"
            figure += panels.by_cost(points, titles[measure], baselines, y_name)
            findings += [
                f"{titles[measure]} with {self.sizes()[-1]:,} solutions: "
                + "; ".join(f"{arm} {figure[-1].last(arm)}" for arm in figure[-1].arms)
                + ".",
                *_verdicts(titles[measure], ratios["test"][measure]),
            ]
        if Measure.BEST_OF_N not in measured:
            findings.append(
                "Best-of-N is left out, since too few test problems have samples to choose among."
            )
        if Measure.FIRST_ERROR not in measured:
            findings.append("First-error F1 is left out. It needs labels on flawed and clean test solutions.")
        return {
            "panels": figure,
            "findings": [*findings, efficiency.METHOD],
            "measures": {measure.value: titles[measure] for measure in measured},
            "efficiency": ratios["test"][measured[0]],
            "efficiency_by_split": ratios,
            "picks": picks_by_arm(results),
        }


def efficiencies(results: Sequence[Result], split: str) -> dict[str, dict[str, dict[str, Any]]]:
    """Fit the label efficiency against uniform picks, for each measure, arm and cost."""
    arms = grouped(results, lambda result: result["arm"])

    def fit(measure: Measure, arm: str) -> dict[str, Any]:
        rounds = [[seed["rounds"] for seed in arms[name]] for name in (UNIFORM, arm)]
        rows = np.array([[[one[split][measure] for one in seed] for seed in seeds] for seeds in rounds])
        costs = {
            cost: np.array([[[one[key] for one in seed] for seed in seeds] for seeds in rounds])
            for cost, key in COSTS.items()
        }
        return {cost: efficiency.efficiency(spent, rows, measure.of_means) for cost, spent in costs.items()}

    return {
        measure: {arm: fit(Measure(measure), arm) for arm in arms if arm != UNIFORM}
        for measure in results[0]["rounds"][0][split]
    }


def _verdicts(title: str, ratios: dict[str, dict[str, Any]]) -> list[str]:
    """Say which arms need fewer labels than uniform picks, and which need more."""
    fitted = {arm: costs for arm, costs in ratios.items() if all(c["interval"] for c in costs.values())}
    if not fitted:
        return [f"{title} does not clearly rise with more labels, so no label efficiency can be fitted."]
    sentences = [
        f"{arm} is {efficiency.in_words(costs['solutions'])} as efficient as uniform picks in solutions, "
        f"and {efficiency.in_words(costs['steps'])} in steps read."
        for arm, costs in fitted.items()
        if costs["solutions"]["interval"][0] > 1
    ] or ["no strategy is shown to need fewer labels than uniform picks."]
    if worse := [arm for arm, costs in fitted.items() if costs["solutions"]["interval"][1] < 1]:
        sentences[-1] += f" These need more labels than uniform picks: {'; '.join(worse)}."
    return [f"{title}: {sentence}" for sentence in sentences]


def picks_by_arm(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    return {
        arm: {key: fmean(seed["picks"][key] for seed in seeds) for key in seeds[0]["picks"]}
        for arm, seeds in grouped(results, lambda result: result["arm"]).items()
    }


def _merit(scored: ScoredSolution | None, strategy: Strategy) -> float:
    """Return what a strategy ranks a solution by. One that has no score comes last."""
    if not strategy.signal.needs_model or scored is None or scored.score is None:
        return -1.0
    uncertain = strategy.signal is Signal.UNCERTAINTY
    return uncertainty(scored.step_scores, scored.spread) if uncertain else scored.score


def _described(picks: Sequence[Item], labels: Labels) -> dict[str, float]:
    """Count the picks that are right, flawed or repeats of an error, which helps to explain a result."""
    rated = [(item.steps, labels.ratings(item) or []) for item in picks]
    errors = [steps[ratings.index(Rating.NEGATIVE)] for steps, ratings in rated if Rating.NEGATIVE in ratings]
    return {
        "right_answers": sum(item.grade is Grade.CORRECT for item in picks),
        "with_an_error": len(errors),
        "different_errors": len(set(errors)),
        "problems": len({item.problem for item in picks}),
    }
