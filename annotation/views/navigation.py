"""The sidebar. It shows a link only if the page behind it would let the member in."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import unquote

from django.http import HttpRequest
from django.urls import reverse

from annotation.models import Lease, Membership
from annotation.views.access import may_open

# By what people come to do. A section leads to its first page, and lists the others only while it is open.
SECTIONS = {
    "Home": {"home": "Home"},
    "Label": {"label": "Label", "my-work": "My work", "instructions": "Instructions"},
    "Data": {"solutions": "Browse", "import": "Import", "sample": "Sample", "export": "Export"},
    "Batches": {"batches": "Batches", "judges": "Judges", "loop": "Loop"},
    "Quality": {"dashboard": "Dashboard", "review": "Review", "gold": "Gold questions"},
    "Models": {"models": "Models", "studies": "Studies"},
    "Jobs": {"jobs": "Jobs"},
    "Project": {"team": "Team", "settings": "Settings", "audit": "Audit log"},
}
# Pages whose address begins otherwise than their link's.
FILED_UNDER = {
    "machine-labels": "judges",
    "problems": "solutions",
    "labels": "solutions",
    "tutorial": "instructions",
}


class Entry(NamedTuple):
    url: str
    label: str
    current: bool = False
    nested: bool = False


def _entries(request: HttpRequest, member: Membership) -> Iterator[Entry]:
    home = unquote(reverse("home", args=[member.project.slug]))
    here = request.path.removeprefix(home).partition("/")[0] if request.path.startswith(home) else "my-work"
    sections = {}
    for title, pages in SECTIONS.items():
        urls = {label: reverse(name, args=[member.project.slug]) for name, label in pages.items()}
        sections[title] = [
            Entry(url, label, unquote(url).removeprefix(home).strip("/") == FILED_UNDER.get(here, here))
            for label, url in urls.items()
            if may_open(member, url)
        ]
    is_short = sum(map(len, sections.values())) <= len(SECTIONS)
    for title, entries in sections.items():
        if is_short:
            yield from entries
        elif entries:
            is_open = any(entry.current for entry in entries)
            yield entries[0] if entries[0].label == title else Entry(entries[0].url, title)
            yield from (entry._replace(nested=True) for entry in entries if is_open and entry.label != title)


def context(request: HttpRequest) -> dict[str, Any]:
    subject = getattr(request, "subject", None)
    member = subject.member if isinstance(subject, Lease) else subject
    if not isinstance(member, Membership):
        return {}
    # Lazy, so that a task sent through htmx does not pay for it.
    return {"member": member, "project": member.project, "navigation": partial(_entries, request, member)}
