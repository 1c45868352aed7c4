"""A report as CSV, one figure a row."""

from collections.abc import Iterator
from typing import Any

from rewardmodel.formats.cells import csv_lines

COLUMNS = ("section", "group", "n", "measure", "value", "low", "high")


def to_csv(report: dict[str, Any]) -> str:
    return csv_lines([COLUMNS, *([*row, *[None] * (len(COLUMNS) - len(row))] for row in _rows(report))])


def _rows(report: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    size = report.get("pool", {}).get("size")
    yield from _figures("summary", report)
    yield from _figures("pool", report.get("pool"))
    yield from _figures("labels_left_out", report.get("labels_left_out"))
    for n, methods in report["best_of_n"].items():
        for method, value in methods.items():
            yield "best_of_n", "", n, method, value, *report["intervals"][n][method]
    if lead := report.get("lead_over_majority"):
        yield "best_of_n", "", size, "lead_over_majority", lead["value"], *lead["interval"]
    for neutral, ways in report.get("ways_to_score", {}).items():
        yield from _figures("ways_to_score", ways, neutral, size)
    for name, groups in report["breakdowns"].items():
        for group, figures in groups.items():
            yield from _figures(name, figures, group, size)
    if first_error := report.get("first_error"):
        for row in _figures("first_error", first_error):
            yield (*row, *(first_error["interval"] or ())) if row[3] == "f1" else row
        yield from _figures("first_error", first_error["baselines"], "baseline_f1")
        yield from _figures("first_error", first_error.get("flagged"), "flagged")
    if calibration := report.get("calibration"):
        yield from _figures("calibration", calibration)
        for when in ("before", "after"):
            yield from _figures("calibration", calibration[when], when)
            for number, figures in enumerate((calibration[when] or {}).get("bins", ()), start=1):
                yield from _figures("reliability", figures, when, number)
    yield from _figures("false_positives", report.get("false_positives"))
    for rejected in report.get("false_positives", {}).get("lowest", ()):
        yield "rejected", rejected["solution"], rejected["step"], "score", rejected["score"]


def _figures(
    section: str, figures: dict[str, Any] | None, group: str = "", n: int | None = None
) -> Iterator[tuple[Any, ...]]:
    for name, value in (figures or {}).items():
        if isinstance(value, int | float | str):
            yield section, group, n, name, value
