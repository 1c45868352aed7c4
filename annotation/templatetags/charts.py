"""Charts as markup, so that they follow the theme and a screen reader can read their figures."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from typing import Any

from django import template

register = template.Library()

MAX_DOTS = 16
# This style and the next are grey, for lines that only give a reference.
REFERENCE_STYLE = 4


@register.inclusion_tag("charts/columns.html")
def columns(values: Mapping[Any, int], title: str) -> dict[str, Any]:
    top = max(values.values(), default=0)
    bars = [
        {
            "label": key.day if isinstance(key, date) else key,
            "full": f"{key:%-d %B}" if isinstance(key, date) else key,
            "value": value,
            "share": round(value / (top or 1), 3),
        }
        for key, value in values.items()
    ]
    return {"bars": bars if top else [], "title": title}


@register.inclusion_tag("charts/stack.html")
def stack(values: Mapping[str, int]) -> dict[str, Any]:
    total = sum(values.values())
    return {"parts": [{"name": name, "value": n, "share": n / total} for name, n in values.items() if n]}


@register.inclusion_tag("charts/bar.html")
def bar(value: float | None, top: float | None, text: str, mark: float | None = None) -> dict[str, Any]:
    """One figure with a bar beside it. `mark` is a threshold on the same scale."""
    return {"width": round(100 * (value or 0) / top, 1) if top else 0, "text": text, "mark": mark}


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float]] = ()
    """The low and high end of an interval at each point."""
    style: int = 0
    """Which colour and dashes; the stylesheet has six."""


@dataclass(frozen=True)
class Plot:
    title: str
    series: Sequence[Series]
    x_title: str
    x_ticks: Mapping[float, str]
    y_format: str = "{:.0%}"
    y_range: tuple[float, float] | None = None


@register.inclusion_tag("charts/plot.html")
def plot(chart: Plot) -> dict[str, Any]:
    """Lines on shared axes. Text is HTML and lines are a stretched SVG, so that it reads at any width."""
    values = [y for line in chart.series for y in (*(y for _, y in line.points), *chain(*line.band))]
    y_ticks = round_ticks(*(chart.y_range or (min(values), max(values))))
    left, right = min(chart.x_ticks), max(chart.x_ticks)

    def across(x: float) -> float:
        return round(100 * (x - left) / (right - left), 2) if right > left else 50

    def down(y: float) -> float:
        return round(100 * (y_ticks[-1] - y) / (y_ticks[-1] - y_ticks[0]), 2)

    def placed(points: Iterable[tuple[float, float]]) -> list[str]:
        return [f"{across(x)},{down(y)}" for x, y in points]

    lines = []
    for line in chart.series:
        low, high = (
            [(x, ends[end]) for (x, _), ends in zip(line.points, line.band, strict=False)] for end in (0, 1)
        )
        points = placed(line.points)
        dots = points if len(points) <= MAX_DOTS and line.style < REFERENCE_STYLE else []
        lines.append({"line": line, "points": points, "dots": dots, "band": placed([*low, *reversed(high)])})
    return {
        "chart": chart,
        "lines": lines,
        "x_ticks": [(across(x), text) for x, text in chart.x_ticks.items()],
        "y_ticks": [(down(y), chart.y_format.format(y)) for y in y_ticks],
    }


def round_ticks(low: float, high: float) -> list[float]:
    least = max(high - low, 0.04) / 5
    power = 10 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least * 0.999)
    first = math.floor(low / step + 1e-9)
    return [step * i for i in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
