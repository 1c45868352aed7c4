"""A study's results in the one shape from which its figure and its table are made."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from rewardmodel.evaluation.candidates import grouped
from rewardmodel.formats.cells import csv_lines

COLUMNS = ("panel", "arm", "x_name", "x", "mean", "lowest", "highest", "seeds")
ACCURACY = "Right answers, %"
TRIVIAL_RULE = "Best rule that reads no text"


class Measured(NamedTuple):
    """One trained model: the solutions and steps that it learnt from, and how well it did."""

    arm: str
    size: int
    steps: int
    value: float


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
    y_name: str = ACCURACY
    shape: Literal["lines", "bars"]
    arms: dict[str, list[Point]]
    baselines: dict[str, float] = {}

    def last(self, arm: str) -> str:
        """Give an arm's last value in per cent, with its range over seeds if they differ."""
        point = self.arms[arm][-1]
        spread = f" ({100 * point.lowest:.1f} to {100 * point.highest:.1f})"
        return f"{100 * point.mean:.1f}{spread if point.highest > point.lowest else ''}"


def point(x: float | str, values: Sequence[float]) -> Point:
    return Point(x=x, mean=fmean(values), lowest=min(values), highest=max(values), seeds=list(values))


def by_arm(rows: Iterable[tuple[str, Any, float]]) -> dict[str, list[Point]]:
    """Group rows of an arm, an x and one seed's value into each arm's points."""
    return {
        arm: [point(x, [row[2] for row in seeds]) for x, seeds in grouped(ours, lambda row: row[1]).items()]
        for arm, ours in grouped(rows, lambda row: row[0]).items()
    }


def by_cost(
    models: Sequence[Measured], title: str, baselines: dict[str, float], y_name: str = ACCURACY
) -> list[Panel]:
    """Plot the same results against each of two costs. An arm that reads no steps is only in the first."""
    sets = grouped(models, lambda model: (model.arm, model.size))
    steps = {key: round(fmean(model.steps for model in seeds)) for key, seeds in sets.items()}
    rows = [(model.arm, model.size, model.value) for model in models]
    costs = {
        "Solutions labelled": rows,
        "Steps labelled": [(arm, steps[arm, size], value) for arm, size, value in rows if steps[arm, size]],
    }
    return [
        Panel(title=title, x_name=name, y_name=y_name, shape="lines", arms=by_arm(rows), baselines=baselines)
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
