"""A study's results in the one shape from which its figure and its table are made."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel

from rewardmodel.evaluation.candidates import grouped
from rewardmodel.formats.cells import csv_lines

COLUMNS = ("panel", "arm", "x_name", "x", "mean", "lowest", "highest", "seeds")


class Point(BaseModel):
    """The mean over seeds, and their range."""

    x: float | int | str
    mean: float
    lowest: float
    highest: float
    seeds: list[float]


class Panel(BaseModel):
    title: str
    x_name: str
    shape: Literal["lines", "bars"]
    arms: dict[str, list[Point]]
    baselines: dict[str, float] = {}

    def last(self, arm: str) -> str:
        """In per cent, with the range over seeds if there is any."""
        point = self.arms[arm][-1]
        spread = f" ({100 * point.lowest:.1f} to {100 * point.highest:.1f})"
        return f"{100 * point.mean:.1f}{spread * (point.highest > point.lowest)}"


def point(x: float | str, values: Sequence[float]) -> Point:
    return Point(x=x, mean=fmean(values), lowest=min(values), highest=max(values), seeds=list(values))


def by_arm(rows: Iterable[tuple[str, Any, float]]) -> dict[str, list[Point]]:
    """From an arm, an x and a value for each seed."""
    return {
        arm: [point(x, [row[2] for row in seeds]) for x, seeds in grouped(ours, lambda row: row[1]).items()]
        for arm, ours in grouped(rows, lambda row: row[0]).items()
    }


def by_cost(results: Sequence[dict[str, Any]], n: int, baselines: dict[str, float]) -> list[Panel]:
    """The same results against each of two costs. An arm that reads no steps is only in the first."""
    sets = grouped(results, lambda result: (result["arm"], result["size"]))
    steps = {key: round(fmean(result["steps"] for result in seeds)) for key, seeds in sets.items()}
    rows = [(r["arm"], r["size"], fmean(r["accuracies"])) for r in results]
    costs = {
        "Solutions labelled": rows,
        "Steps labelled": [(arm, steps[arm, size], value) for arm, size, value in rows if steps[arm, size]],
    }
    return [
        Panel(title=f"Best-of-{n}", x_name=name, shape="lines", arms=by_arm(rows), baselines=baselines)
        for name, rows in costs.items()
    ]


def to_csv(panels: Sequence[Panel]) -> str:
    rows: list[Sequence[Any]] = [COLUMNS]
    for panel in panels:
        for arm, points in panel.arms.items():
            rows += [
                (panel.title, arm, panel.x_name, p.x, p.mean, p.lowest, p.highest, len(p.seeds))
                for p in points
            ]
        rows += [(panel.title, name, panel.x_name, "", v, v, v, "") for name, v in panel.baselines.items()]
    return csv_lines(rows)
