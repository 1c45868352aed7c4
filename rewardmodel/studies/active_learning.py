"""Ways to pick what is labelled, for the same budgets.

Every arm starts from the same uniform labels, which train the first selector and count in its budget.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation.candidates import grouped
from rewardmodel.network.scoring import Scorer
from rewardmodel.scoring.scores import Reduce, uncertainty
from rewardmodel.selection import strategies
from rewardmodel.selection.picks import Candidate
from rewardmodel.selection.strategies import Strategy
from rewardmodel.studies import efficiency, panels, trials
from rewardmodel.studies.material import Item, Labels
from rewardmodel.studies.trials import Design, Result, Run

UNIFORM = "uniform"
ARMS: dict[str, dict[str, Any]] = {
    UNIFORM: {"strategy": Strategy.UNIFORM},
    **{
        f"{strategy}, {'retrained' if retrain else 'fixed'}": {"strategy": strategy, "retrain": retrain}
        for strategy in (Strategy.CONVINCING_WRONG, Strategy.UNCERTAINTY)
        for retrain in (False, True)
    },
    f"{Strategy.HALF_UNIFORM}, fixed": {"strategy": Strategy.HALF_UNIFORM},
}


class ActiveLearning(Design):
    def arms(self) -> list[Labels]:
        self.require_enough("labelled solutions, or a teacher")
        return [self._labels()]

    def _labels(self) -> Labels:
        """The truth where all is known. Otherwise a teacher, which can label whatever is picked."""
        pool = self.material.pool
        taught = any(item.taught for item in pool) and not all(item.truth for item in pool)
        return Labels.TAUGHT_STEPS if taught else Labels.TRUE_STEPS

    def items(self) -> list[Item]:
        return list(filter(self._labels().ratings, self.material.pool))

    def sizes(self) -> list[int]:
        """With most of the pool picked, every way would pick the same."""
        largest = min(self.material.largest, len(self.items()) // 2)
        return [largest >> halvings for halvings in reversed(range(self.scale.sizes))]

    def runs(self, rates: dict[str, float]) -> list[Run]:
        return [
            {"arm": arm, "seed": seed, "rate": rates[self._labels()], **how}
            for seed in range(self.scale.seeds)
            for arm, how in ARMS.items()
        ]

    def perform(self, run: Run) -> Result:
        labels, seed, strategy = self._labels(), run["seed"], Strategy(run["strategy"])
        held_out = getattr(self.material, run.get("on", "test"))
        everything, start = self.drawn(len(self.items()), seed), self.sizes()[0] // 2
        known, pool = everything[:start], sorted(everything[start:], key=lambda item: item.problem)
        ranked, rounds = _ranked(pool, [0.0] * len(pool)), []
        if strategy is not Strategy.UNIFORM:
            lessons = everything[: run.get("selector_size", start)]
            with trials.trained(self.material, lessons, labels, seed, run["rate"]) as scorer:
                ranked = _ranked(pool, _merits(scorer, pool, run))
        taken: set[int] = set()
        for size in self.sizes():
            left = [candidate for candidate in ranked if candidate.solution not in taken]
            picks = self.pick(left, size - len(known), run, pool)
            taken |= {candidate.solution for candidate in picks}
            known += [pool[candidate.solution] for candidate in picks]
            with trials.trained(self.material, known, labels, seed, run["rate"]) as scorer:
                accuracies = self.accuracies(scorer, held_out)
                if run.get("retrain") and size < self.sizes()[-1]:
                    ranked = _ranked(pool, _merits(scorer, pool, run))
            rounds.append({**run, "size": size, "steps": labels.steps(known), "accuracies": accuracies})
        return {"rounds": rounds, "arm": run["arm"], "picks": _described(known[start:], labels)}

    def pick(self, left: list[Candidate], count: int, run: Run, pool: Sequence[Item]) -> list[Candidate]:
        """A candidate's `solution` is its index in `pool`."""
        strategy, how = Strategy(run["strategy"]), run.get("picking", {})
        return [pick.candidate for pick in strategies.select(left, strategy, count, seed=run["seed"], **how)]

    def read(self, results: list[Result]) -> dict[str, Any]:
        rounds = [one for result in results for one in result["rounds"]]
        figure = panels.by_cost(rounds, self.largest_n(), trials.baselines(self.material.test))
        ratios = efficiencies(results)
        findings = [
            f"With {self.sizes()[-1]:,} solutions: "
            + "; ".join(f"{arm} {figure[0].last(arm)}" for arm in figure[0].arms)
            + ".",
            *(
                f"Against uniform picks, {arm} is {efficiency.in_words(costs['size'])} as efficient in "
                f"solutions, and {efficiency.in_words(costs['steps'])} in steps."
                if costs["size"]["interval"] and costs["steps"]["interval"]
                else f"The efficiency of {arm} cannot be fitted: accuracy does not clearly rise with labels."
                for arm, costs in ratios.items()
            ),
            efficiency.METHOD,
        ]
        named = {arm: {"solutions": costs["size"], "steps": costs["steps"]} for arm, costs in ratios.items()}
        return {"panels": figure, "findings": findings, "efficiency": named, "picks": picks_by_arm(results)}


def efficiencies(results: Sequence[Result]) -> dict[str, dict[str, Any]]:
    """Of each arm against uniform picks, by each cost."""
    arms = grouped(results, lambda result: result["arm"])

    def table(arm: str, key: str) -> Any:
        return np.array([[[one[key] for one in seed["rounds"]] for seed in arms[a]] for a in (UNIFORM, arm)])

    return {
        arm: {
            cost: efficiency.efficiency(table(arm, cost), table(arm, "accuracies"))
            for cost in ("size", "steps")
        }
        for arm in arms
        if arm != UNIFORM
    }


def picks_by_arm(results: Sequence[Result]) -> dict[str, dict[str, float]]:
    return {
        arm: {key: fmean(seed["picks"][key] for seed in seeds) for key in seeds[0]["picks"]}
        for arm, seeds in grouped(results, lambda result: result["arm"]).items()
    }


def _merits(scorer: Scorer, pool: Sequence[Item], run: Run) -> list[float]:
    """A solution that is too long to score comes last."""
    uncertain, reduce = run["strategy"] == Strategy.UNCERTAINTY, Reduce(run.get("reduce", Reduce.PRODUCT))
    return [
        -1.0
        if s.score is None
        else uncertainty(s.step_scores, s.spread)
        if uncertain
        else reduce(s.step_scores)
        for s in trials.score(scorer, pool)
    ]


def _ranked(pool: Sequence[Item], merits: Sequence[float]) -> list[Candidate]:
    problems = {problem: number for number, problem in enumerate(dict.fromkeys(i.problem for i in pool))}
    return [Candidate(i, problems[item.problem], item.grade, merits[i]) for i, item in enumerate(pool)]


def _described(picks: Sequence[Item], labels: Labels) -> dict[str, float]:
    """What was picked, to explain a result: how many are right or flawed, and how much they repeat."""
    rated = [(item.steps, labels.ratings(item) or []) for item in picks]
    errors = [steps[ratings.index(Rating.NEGATIVE)] for steps, ratings in rated if Rating.NEGATIVE in ratings]
    return {
        "right_answers": sum(item.grade is Grade.CORRECT for item in picks),
        "with_an_error": len(errors),
        "different_errors": len(set(errors)),
        "problems": len({item.problem for item in picks}),
    }
