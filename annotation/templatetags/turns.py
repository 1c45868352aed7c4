"""Lays out a conversation's turns. Nothing in one is read as Markdown, LaTeX or HTML."""

import json
from collections.abc import Iterable
from itertools import repeat
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from annotation.domain.labeling import transcripts
from rewardmodel.core.validation import storable
from rewardmodel.text.conversations import Role, Turn

register = template.Library()
register.filter("transcript", transcripts.transcript)

# In characters. A longer turn is folded, and a line counts as if it were full.
FOLD_AT = {Role.SYSTEM: 0, Role.TOOLS: 0, Role.TOOL: 320, Role.USER: 2400}
LINE = 80
# Larger or deeper JSON stays as it was written.
MAX_LAID_OUT = 100_000
MAX_DEPTH = 8


@register.filter
def beside(rows: Iterable[Any], transcript: transcripts.Transcript | None) -> list[tuple[Any, Any]]:
    """Pair each step's row with its part of the transcript, which a plain solution lacks."""
    return list(zip(rows, transcript.steps if transcript else repeat(None), strict=False))


@register.inclusion_tag("parts/turn.html")
def context_turn(turn: Turn) -> dict[str, Any]:
    size = max(len(turn.text), LINE * turn.text.count("\n"))
    data: Any = None
    if turn.role in (Role.TOOL, Role.TOOLS) and len(turn.text) <= MAX_LAID_OUT:
        # The tools are defined one a line.
        data = _parsed("[" + turn.text.replace("\n", ",") + "]" if turn.role is Role.TOOLS else turn.text)
    headings = {
        Role.SYSTEM: "System prompt",
        Role.TOOLS: "Tools",
        Role.TOOL: f"Result of {turn.tool or 'a tool'}",
    }
    return {
        "turn": turn,
        "heading": headings.get(turn.role, turn.heading),
        "folded": size > FOLD_AT[turn.role],
        "data": laid_out(data) if isinstance(data, dict | list) else None,
    }


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _verbatim(text: str) -> SafeString:
    # JSON can escape half of a surrogate pair, which no page can hold.
    return format_html('<span class="verbatim">{}</span>', storable(text))


@register.filter
def laid_out(value: Any, depth: int = 0) -> SafeString:
    """JSON as nested lists, with its strings unescaped."""
    # Quotes show where a string would pass for something else: "7" is not 7.
    if isinstance(value, str) and value.strip() not in ("", "null") and _parsed(value) is None:
        return _verbatim(value)
    written = json.dumps(value, ensure_ascii=False)
    if depth >= MAX_DEPTH or not value or not isinstance(value, dict | list):
        return _verbatim(written)
    if isinstance(value, list):
        if len(written) <= LINE and _is_flat(value):
            return _verbatim(written)
        items = format_html_join("", "<li>{}</li>", ((laid_out(item, depth + 1),) for item in value))
        return format_html('<ol class="data">{}</ol>', items)
    pairs = ((storable(key), laid_out(item, depth + 1)) for key, item in value.items())
    rows = format_html_join("", "<div><dt>{}</dt> <dd>{}</dd></div>", pairs)
    # A small record inside a result, such as one flight of many, runs on in a line.
    runs_on = depth > 0 and len(written) <= 3 * LINE and _is_flat(value.values())
    return format_html('<dl class="{}">{}</dl>', "data run-on" if runs_on else "data", rows)


def _is_flat(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, dict | list) for value in values)
