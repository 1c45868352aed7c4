"""Panels as one SVG figure."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.figure import Figure

from rewardmodel.studies.panels import TRIVIAL_RULE, Panel

# Okabe and Ito's colours, which the colour-blind can tell apart, with brown in place of their pale yellow.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8c6d31")
MARKERS = "osD^vPX"
BASELINES = {
    "Oracle": ":",
    "Exact checker": ":",
    "Majority vote": "--",
    "Random pick": "-.",
    TRIVIAL_RULE: "--",
}
GREYS = {
    "Oracle": "#c4c4c4",
    "Exact checker": "#222222",
    "Majority vote": "#555555",
    "Random pick": "#999999",
    TRIVIAL_RULE: "#999999",
}
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "stepmark",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def to_svg(panels: Sequence[Panel], caption: str) -> str:
    names = dict.fromkeys(arm for panel in panels for arm in panel.arms if arm not in BASELINES)
    styles = {arm: (COLOURS[i % len(COLOURS)], MARKERS[i % len(MARKERS)]) for i, arm in enumerate(names)}
    styles |= {arm: (grey, "") for arm, grey in GREYS.items()}
    text = io.StringIO()
    with rc_context(STYLE):  # type: ignore[arg-type]
        rows = 2 if len(panels) == 4 else 1
        figure = Figure(figsize=(9.5, 1.1 + 3.2 * rows), layout="constrained")
        grid = figure.subplots(rows, len(panels) // rows, squeeze=False)
        legend: dict[str, Any] = {}
        for axes, panel in zip(grid.flat, panels, strict=True):
            (_lines if panel.shape == "lines" else _bars)(axes, panel, styles)
            for name, value in panel.baselines.items():
                axes.axhline(100 * value, color=GREYS[name], linestyle=BASELINES[name], label=name)
            axes.set(title=panel.title, xlabel=panel.x_name, ylabel=panel.y_name, axisbelow=True)
            axes.grid(axis="y", color="#eeeeee")
            handles, labels = axes.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
        figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
        figure.suptitle(caption, fontsize=9, color="#555555")
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def _table(panel: Panel, arm: str) -> Any:
    return 100 * np.array([(point.mean, point.lowest, point.highest) for point in panel.arms[arm]]).T


def _lines(axes: Any, panel: Panel, styles: dict[str, tuple[str, str]]) -> None:
    # The bands of many arms would hide their lines.
    opacity = 0.12 if len(panel.arms) <= 4 else 0.04
    for arm, points in panel.arms.items():
        xs, (mean, lowest, highest), (colour, marker) = [p.x for p in points], _table(panel, arm), styles[arm]
        axes.plot(xs, mean, BASELINES.get(arm, "-"), color=colour, marker=marker, markersize=4, label=arm)
        axes.fill_between(xs, lowest, highest, color=colour, alpha=opacity, linewidth=0)
    axes.set_xscale("log")
    ticks = {float(point.x) for points in panel.arms.values() for point in points}
    regular = len(ticks) == max(map(len, panel.arms.values()))
    axes.xaxis.set_major_locator(
        ticker.FixedLocator(sorted(ticks)) if regular else ticker.LogLocator(subs=(1, 2, 5))
    )
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _bars(axes: Any, panel: Panel, styles: dict[str, tuple[str, str]]) -> None:
    groups = list(dict.fromkeys(point.x for points in panel.arms.values() for point in points))
    width = 0.8 / len(panel.arms)
    for index, (arm, points) in enumerate(panel.arms.items()):
        mean, lowest, highest = _table(panel, arm)
        places = [groups.index(point.x) - 0.4 + width * (index + 0.5) for point in points]
        spread = np.maximum([mean - lowest, highest - mean], 0)
        bars = axes.bar(
            places, mean, width, yerr=spread, color=styles[arm][0], error_kw={"linewidth": 0.8}, label=arm
        )
        if len(panel.arms) == 1:
            axes.bar_label(bars, fmt="%.1f", label_type="center", color="white")
    axes.set_xticks(range(len(groups)), [textwrap.fill(str(group), 10) for group in groups])
