"""Filters that put stored values into words."""

import re
from datetime import timedelta

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString
from django.utils.text import Truncator, capfirst

from annotation import typesetting
from annotation.domain.core import permissions
from annotation.models import Annotation, Membership, Role
from rewardmodel.core.records import AutolabelMethod, FinishReason, Rating

register = template.Library()
register.filter("typeset", typesetting.typeset)
register.filter("typeset_document", typesetting.typeset_document)


@register.filter
def typeset_answer(answer: str) -> str:
    """Typeset a reference answer, which is bare LaTeX with no delimiters."""
    is_latex = any(sign in answer for sign in "\\^_") and "$" not in answer.replace("\\$", "")
    return typesetting.typeset(f"\\({answer}\\)" if is_latex and "\\(" not in answer else answer)


@register.filter
def opening(text: str, length: int = 110) -> str:
    return typesetting.typeset_opening(text, length)


@register.filter
def excerpt(text: str, length: int = 110) -> str:
    return Truncator(" ".join(text[: 4 * length].split())).chars(length)


@register.filter
def message(text: str) -> SafeString:
    """An error's text, which marks names with backticks for a terminal."""
    return SafeString(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(capfirst(text))))


@register.filter
def in_words(name: str) -> str:
    """A strategy's or a reason's name as a page shows it."""
    return name.replace("-", " ").capitalize()


@register.filter
def has_role(member: Membership, role: str) -> bool:
    return permissions.has_role(member, Role(role))


@register.filter
def percent(share: float | None) -> str:
    return f"{share:.0%}" if isinstance(share, int | float) else "–"


@register.filter
def points(share: float | None) -> str:
    """Per cent to one place, as papers give accuracies. Equal shares round alike, however summed."""
    return f"{round(100 * share, 9):.1f}" if isinstance(share, int | float) else "–"


@register.filter
def decimal(value: float | None, places: int = 3) -> str:
    return f"{value:.{places}f}" if isinstance(value, int | float) else "–"


@register.filter
def duration(value: timedelta | float | None) -> str:
    if not isinstance(value, timedelta | int | float):
        return "–"
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


@register.filter
def verdict(annotation: Annotation) -> str:
    if annotation.finish_reason == FinishReason.GIVE_UP:
        return "Undecided" if annotation.method else "Gave up"
    if annotation.finish_reason == FinishReason.BAD_PROBLEM:
        return "Bad problem"
    if not annotation.has_verdict:
        return "No verdict"
    return first_error(annotation.first_error)


@register.filter
def first_error(index: int | None) -> str:
    return "No error" if index is None else f"Error at step {index + 1}"


@register.filter
def closing(text: str, length: int = 90) -> str:
    """The end of a text, which is where reasoning comes to its point."""
    words = " ".join(text[-4 * length :].split())
    return words if len(words) <= length else f"… {words[-length:].partition(' ')[2] or words[-length:]}"


@register.filter
def money(cost: float | None) -> str:
    return (
        "–"
        if not isinstance(cost, int | float)
        else f"{cost:,.2f}"
        if cost >= 0.1 or not cost
        else f"{cost:.4f}"
    )


@register.filter
def hours(count: float) -> str:
    return f"{count:,.1f} hours" if count >= 1 else f"{60 * count:.0f} minutes"


@register.filter
def noted_step(key: str) -> str:
    """What a key of a label's notes stands for."""
    position, _, alternative = key.partition(".")
    step = f"Step {int(position) + 1}"
    return f"{step}, alternative {alternative}" if alternative else step


@register.filter
def author(annotation: Annotation) -> str:
    if annotation.member:
        return str(annotation.member)
    if annotation.method == AutolabelMethod.JUDGE:
        return f"Judge: {annotation.model_name}"
    if annotation.method:
        return f"Machine: {annotation.method}"
    return "Imported" if annotation.source == Annotation.Source.HUMAN else annotation.get_source_display()


@register.filter
def gold_answer(first_errors: list[int]) -> str:
    return (
        "Error at step " + " or ".join(str(step + 1) for step in first_errors) if first_errors else "No error"
    )


@register.inclusion_tag("parts/rating.html")
def rating(value: Rating | None, flagged: bool | None = False) -> dict[str, object]:
    return {"name": "" if value is None else Rating(value).name.lower(), "flagged": flagged}
