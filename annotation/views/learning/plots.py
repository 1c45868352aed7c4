"""Losses, reports and previews, laid out for charts and tables."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from annotation.models import Evaluation, ModelVersion
from annotation.templatetags.charts import REFERENCE_STYLE, Plot, Series, round_ticks
from rewardmodel.evaluation.learning_curve import Forecast

Report = dict[str, Any]

# In the order of the stylesheet's series.
METHODS = {
    "model": "This model",
    "orm": "ORM",
    "majority": "Majority vote",
    "weighted": "Weighted vote",
    "random": "Random pick",
    "oracle": "Oracle",
}
_SHARES = {share / 4: f"{share / 4:.0%}" for share in range(5)}


def headline(report: Report) -> Report:
    size = report.get("pool", {}).get("size")
    return {
        "size": size,
        "best": report["best_of_n"].get(str(size)),
        "first_error": report.get("first_error"),
    }


def losses(models: Sequence[ModelVersion]) -> Plot | None:
    series = [
        Series(
            f"Model {m.pk}",
            [(i / max(1, len(m.losses) - 1), loss) for i, loss in enumerate(m.losses)],
            style=n,
        )
        for n, m in enumerate(models)
        if m.losses
    ]
    return (
        Plot("Training log loss", series, "Share of the training run", _SHARES, "{:.2f}") if series else None
    )


def _curve(report: Report, method: str, name: str, style: int) -> Series:
    curves = report["best_of_n"]
    band = (
        [report["intervals"][n][method] for n in curves]
        if style < REFERENCE_STYLE and method != "weighted"
        else []
    )
    return Series(name, [(math.log2(int(n)), row[method]) for n, row in curves.items()], band, style)


def _by_n(series: list[Series], ns: Iterable[str]) -> Plot:
    ticks = {math.log2(int(n)): n for n in ns}
    last = max(ticks)
    # The pool's own size may be too close to a power of two for both labels.
    ticks = {x: n for x, n in ticks.items() if x == last or last - x > last / 14}
    return Plot("Share of problems answered right, by N", series, "N, samples for each problem", ticks)


def best_of_n(report: Report) -> Plot | None:
    if len(curves := report["best_of_n"]) < 2:
        return None
    methods = enumerate(METHODS.items())
    return _by_n([_curve(report, key, name, i) for i, (key, name) in methods if key in curves["1"]], curves)


def compared(evaluations: Sequence[Evaluation | None]) -> Plot | None:
    """Plot several models' best-of-N curves. A model's place gives its colour, as in `losses`."""
    measured = {e: place for place, e in enumerate(evaluations) if e and len(e.report["best_of_n"]) > 1}
    if not measured:
        return None
    series = [_curve(e.report, "model", str(e.model).capitalize(), place) for e, place in measured.items()]
    newest = max(measured, key=lambda evaluation: evaluation.pk).report
    series += [_curve(newest, key, METHODS[key], style) for key, style in (("random", 4), ("majority", 5))]
    return _by_n(series, {n: None for e in measured for n in e.report["best_of_n"]})


def reliability(report: Report) -> Plot | None:
    if not (calibration := report.get("calibration")):
        return None
    series = [
        Series(name, [(row["score"], row["true"]) for row in calibration[when]["bins"]], style=style)
        for style, (when, name) in enumerate([("before", "As scored"), ("after", "After scaling")])
        if calibration[when]
    ]
    series.append(Series("Perfect", [(0, 0), (1, 1)], style=REFERENCE_STYLE))
    ticks = {share: f"{share:g}" for share in _SHARES}
    return Plot("Share that came true, by score", series, "Score", ticks, y_range=(0, 1))


def quality(models: Sequence[ModelVersion], forecast: Forecast | None) -> Plot | None:
    spent = [model.metrics["train_solutions"] for model in models]
    if len(set(spent)) < 2:
        return None
    series = [
        Series(name, [(x, model.metrics[key]) for x, model in zip(spent, models, strict=True)], style=style)
        for name, key, style in (("Model", "auc", 0), ("Baseline", "baseline_auc", REFERENCE_STYLE))
    ]
    if forecast:
        now, auc = series[0].points[-1]
        spent.append(now + forecast.more)
        ahead = [min(1, auc + gain) for gain in (forecast.gain, forecast.low, forecast.high)]
        band = [(auc, auc), (ahead[1], ahead[2])]
        series.append(Series("After the next batch", [(now, auc), (spent[-1], ahead[0])], band, style=1))
    ticks = {x: f"{x:,.0f}" for x in round_ticks(spent[0], max(spent[-1], spent[0] + 5))}
    lowest = min(0.5, *(y for line in series for _, y in line.points))
    title = "Step AUC, by labelled solutions"
    return Plot(title, series, "Labelled solutions trained on", ticks, "{:.2f}", (lowest, 1))


def _shares(name: str, places: Sequence[float], counts: Sequence[int], style: int) -> list[Series]:
    total = sum(counts)
    points = [(place, count / (total or 1)) for place, count in zip(places, counts, strict=True)]
    return [Series(f"{name} ({total:,})", points, style=style)] if total else []


def survey(result: dict[str, Any]) -> dict[str, Plot | None]:
    """Lay out a batch preview's histograms of scores and lengths."""
    edges, scores, lengths = result["edges"], result["scores"], result["lengths"]
    middles = [(low + high) / 2 for low, high in pairwise(edges)]
    by_grade = _shares("Right answers", middles, scores["correct"], 2) + _shares(
        "Wrong answers", middles, scores["wrong"], 1
    )
    steps = range(1, len(lengths["pool"]) + 1)
    by_length = _shares("Picks", steps, lengths["picks"], 0) + _shares(
        "Pool sample", steps, lengths["pool"], 5
    )
    step_ticks: dict[float, str] = {n: f"{n}+" if n == steps[-1] else str(n) for n in steps[::2]}
    score_ticks = {edge: f"{edge:.2g}" for edge in edges[::2]}
    return {
        "scores": Plot("Share of answers, by score", by_grade, "Score", score_ticks) if by_grade else None,
        "lengths": Plot("Share of solutions, by length", by_length, "Steps", step_ticks),
    }
