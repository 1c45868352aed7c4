"""Accepting judges' verdicts, replayed on real ones: `python -m benchmarks.accepting`.

AgentProcessBench's annotators and 20 judges rated the same 750 agent traces. Each audit reveals people's
labels on a uniform quarter, and the rest then show how many of the accepted verdicts were wrong.
"""

import json
from collections.abc import Callable, Sequence
from random import Random
from statistics import fmean
from typing import Any

from benchmarks import DATA, argument_parser
from rewardmodel.core.records import Rating, first_error
from rewardmodel.evaluation.risk_control import Judged, by_confidence, decide
from rewardmodel.labels.panel import consensus

AUDITS, AUDITED_SHARE, CONFIDENCE = 1000, 0.25, 0.95
Trace = dict[str, Any]


def read() -> list[Trace]:
    def verdict(ratings: list[int | None]) -> int | None:
        return first_error([None if rating is None else Rating(rating) for rating in ratings])

    rows = map(json.loads, (DATA / "agents" / "verdicts.jsonl").read_text().splitlines())
    return [
        {
            "group": row["group"],
            "steps": len(row["people"]),
            "people": verdict(row["people"]),
            # As in the product, ratings that stop short of both an error and the end are no verdict.
            "judges": {
                name: verdict(ratings)
                for name, ratings in row["judges"].items()
                if ratings and (-1 in ratings or ratings[-1] is not None)
            },
        }
        for row in rows
    ]


def audit(
    traces: Sequence[Trace], panel: Sequence[str], error: float, random: Random, by_group: bool
) -> tuple[float, float]:
    """Return the share of the judged traces that is accepted, and the share that ends up wrong."""
    rows = []
    for trace in traces:
        if votes := [[trace["judges"][name]] for name in sorted(panel) if name in trace["judges"]]:
            found = consensus(votes, len(panel))
            rank = by_confidence(found.confidence, trace["steps"], str(random.random()))
            rows.append((rank, trace["group"], found.first_error != trace["people"]))
    rows.sort()
    units = [group if by_group else index for index, (_, group, _) in enumerate(rows)]
    distinct = sorted(set(units))
    drawn = set(random.sample(distinct, round(AUDITED_SHARE * len(distinct))))
    judged = [
        Judged(False, wrong) if unit in drawn else Judged(True)
        for unit, (*_, wrong) in zip(units, rows, strict=True)
    ]
    accepted = decide(judged, error, CONFIDENCE).accepted
    return len(accepted) / len(rows), sum(rows[index][2] for index in accepted) / len(rows)


def main() -> None:
    audits = 3 if argument_parser(__doc__).parse_args().tiny else AUDITS
    traces = read()
    names = sorted({name for trace in traces for name in trace["judges"]})
    right = {name: fmean(t["judges"].get(name, "") == t["people"] for t in traces) for name in names}
    best = sorted(names, key=lambda name: -right[name])
    print("The best five:", ", ".join(f"{name} {right[name]:.1%}" for name in best[:5]))
    panels: dict[str, Callable[[Random], list[str]]] = {
        "The best five": lambda random: best[:5],
        "Five at random": lambda random: random.sample(names, 5),
        "The best one": lambda random: best[:1],
    }
    runs = [(title, error, False) for title in panels for error in (0.1, 0.05)]
    for title, error, by_group in [*runs, ("The best five", 0.1, True)]:
        random = Random(0)
        results = [audit(traces, panels[title](random), error, random, by_group) for _ in range(audits)]
        shares, errors = zip(*results, strict=True)
        print(
            f"{title}{', auditing whole questions' if by_group else ''}, at {error:.0%}: "
            f"{fmean(shares):.1%} accepted, a mean error of {fmean(errors):.1%}, "
            f"and the bound held in {fmean(found <= error for found in errors):.1%} of {audits:,} audits",
            flush=True,
        )


if __name__ == "__main__":
    main()
