"""Charts as markup, so that they follow the theme and a screen reader can read their figures."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from django import template

register = template.Library()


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


@register.inclusion_tag("charts/line.html")
def line(values: Sequence[float], title: str) -> dict[str, Any]:
    top = max(values, default=0) or 1
    last = max(1, len(values) - 1)
    points = " ".join(f"{100 * i / last:.1f},{100 - 100 * value / top:.1f}" for i, value in enumerate(values))
    return {"points": points, "top": top, "values": values, "title": title}
