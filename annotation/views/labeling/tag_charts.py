"""Lays out the dashboard's charts of tags."""

from collections.abc import Callable, Sequence
from typing import Any

from annotation.domain.labeling import tag_statistics
from annotation.models import Project


def context(project: Project) -> dict[str, Any] | None:
    """The context of `labeling/tag_charts.html`, or None while no label has a tag."""
    figures = tag_statistics.figures(project)
    if not (totals := figures.totals.most_common()):
        return None
    tags = [tag for tag, _ in totals]
    by_generator = _heat_map(figures.by_generator, tags, lambda name: name or "Unnamed")
    by_batch = _heat_map(figures.by_batch, tags, lambda n: "No batch" if n is None else f"Batch {n}")
    agreed = sorted(figures.agreement.by_tag.items(), key=lambda row: (-figures.totals[row[0]], row[0]))
    return {
        "totals": totals,
        "most": totals[0][1],
        "agreement": figures.agreement,
        "agreed": [(tag, both / either, either) for tag, (both, either) in agreed],
        "charts": [
            {"title": "Tags by generator", "others": "with fewer tags", **by_generator},
            {"title": "Tags by batch", "others": "earlier", **by_batch},
        ],
    }


def _heat_map(
    breakdown: tag_statistics.Breakdown, tags: Sequence[str], name: Callable[[Any], str]
) -> dict[str, Any]:
    columns = breakdown.counts
    return {
        "columns": [(name(key), counts.total()) for key, counts in columns.items()],
        "rows": [(tag, [counts[tag] / (counts.total() or 1) for counts in columns.values()]) for tag in tags],
        "left_out": breakdown.left_out,
    }
