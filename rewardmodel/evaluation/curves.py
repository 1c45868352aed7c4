"""The best-of-N part of a report: each way of choosing, over all problems and by kind of problem."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import expit

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Grade
from rewardmodel.evaluation.best_of_n import Pool, sizes
from rewardmodel.evaluation.candidates import EvaluatedSolution, grouped, largest_groups
from rewardmodel.evaluation.intervals import interval
from rewardmodel.scoring.scores import Reduce

QUINTILES = 5

Report = dict[str, Any]
# For one problem: each method's chance of a right answer at each N.
Curves = dict[str, list[float]]


def measure(test: Sequence[EvaluatedSolution], reduce: Reduce | None, progress: Progress) -> Report:
    """Measure best-of-N on the problems whose samples were graded. Undecided samples count as not right."""
    by_problem = grouped((s for s in test if s.is_sample), lambda solution: solution.problem).values()
    pools = [samples for samples in by_problem if any(s.graded for s in samples)]
    if not pools:
        return {"best_of_n": {}}
    everything = [sample for samples in pools for sample in samples]
    ns = sizes(max(map(len, pools)))
    rankers = _rankers(everything, reduce)
    # A vote needs weights of one sign, and an imported score may be a logit.
    is_logit = any((sample.scored_by(reduce) or 0) < 0 for sample in everything)
    curves: list[Curves] = []
    for samples in pools:
        progress.advance("Choosing the best of N", len(curves), len(pools))
        pool = Pool(samples)
        scores = [sample.scored_by(reduce) for sample in samples]
        weights = [0.0 if score is None else expit(score) if is_logit else score for score in scores]
        curves.append(
            {name: pool.ranked(list(map(ranker, samples)), ns) for name, ranker in rankers.items()}
            | {"majority": pool.voted([1.0] * len(samples), ns), "weighted": pool.voted(weights, ns)}
            | {"random": [pool.random()] * len(ns), "oracle": pool.oracle(ns)}
        )

    methods = [name for name in curves[0] if " " not in name]
    table = np.array([[curve[name] for name in methods] for curve in curves])

    def by_n(values: Any) -> Report:
        return {
            str(n): dict(zip(methods, row, strict=True)) for n, row in zip(ns, values.T.tolist(), strict=True)
        }

    lead = [curve["model"][-1] - curve["majority"][-1] for curve in curves]
    ways: Report = defaultdict(dict)
    for neutral, way in (name.split() for name in rankers if " " in name):
        ways[neutral][way] = fmean(curve[f"{neutral} {way}"][-1] for curve in curves)
    return {
        "pool": {
            "problems": len(pools),
            "size": ns[-1],
            "smaller": sum(len(samples) < ns[-1] for samples in pools),
            "without_answer": sum(not sample.answer for sample in everything),
            "undecided": sum(bool(s.answer) and s.grade is Grade.UNDECIDED for s in everything),
            "all_undecided": sum(all(s.grade is Grade.UNDECIDED for s in samples) for samples in pools),
            "ungraded": len(by_problem) - len(pools),
        },
        "best_of_n": by_n(table.mean(0)),
        "intervals": by_n(np.array(interval(table))),
        "lead_over_majority": {"value": fmean(lead), "interval": interval(lead)},
        "ways_to_score": dict(ways),
        "breakdowns": _breakdowns(list(zip(pools, curves, strict=True)), methods),
    }


def _rankers(
    samples: Sequence[EvaluatedSolution], reduce: Reduce | None
) -> dict[str, Callable[[EvaluatedSolution], Any]]:
    """Return each ranking's sort key. An ablation's name is how neutral counts, a space and a reduction."""
    rankers: dict[str, Callable[[EvaluatedSolution], Any]] = {
        "model": partial(_reduced, reduce, "step_scores") if reduce else attrgetter("score")
    }
    if any(sample.orm_score is not None for sample in samples):
        rankers["orm"] = attrgetter("orm_score")
    for neutral, scores in (("positive", "step_scores"), ("negative", "strict_step_scores")):
        if any(getattr(sample, scores) for sample in samples):
            rankers |= {f"neutral_as_{neutral} {way}": partial(_reduced, way, scores) for way in Reduce}
    return rankers


def _reduced(way: Reduce, scores: str, sample: EvaluatedSolution) -> tuple[float, float] | None:
    """Return the sample's reduced step scores, followed by their product to break ties."""
    return (way(values), Reduce.PRODUCT(values)) if (values := getattr(sample, scores)) else None


def _breakdowns(problems: list[tuple[list[EvaluatedSolution], Curves]], methods: list[str]) -> Report:
    """Return each method's accuracy at the largest N, by difficulty, subject and data set.

    Difficulty is the quintile of a problem's pass rate. Problems with equal rates share a quintile.
    """
    rates = sorted(-curves["random"][0] for _, curves in problems)

    def quintile(curves: Curves) -> str:
        rate = -curves["random"][0]
        middle = (bisect_left(rates, rate) + bisect_right(rates, rate) - 1) / 2
        return str(1 + int(QUINTILES * middle / len(rates)))

    keys: dict[str, Callable[[tuple[list[EvaluatedSolution], Curves]], str]] = {
        "difficulty": lambda problem: quintile(problem[1]),
        "subject": lambda problem: problem[0][0].subject,
        "data_set": lambda problem: problem[0][0].data_set,
    }
    return {
        name: {
            group: {"problems": len(part), **{m: fmean(curves[m][-1] for _, curves in part) for m in methods}}
            for group, part in groups.items()
        }
        for name, key in keys.items()
        if (groups := largest_groups(problems, key))
    }
