"""The sidebar. It shows a link only if the page behind it would let the member in."""

from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from django.http import HttpRequest
from django.urls import reverse

from annotation.models import Lease, Membership
from annotation.views.access import may_open

SECTIONS = {
    "": {"home": "Home"},
    "Labeling": {"label": "Label", "my-work": "My work", "instructions": "Instructions"},
    "Data and models": {
        "import": "Import",
        "sample": "Sample",
        "batches": "Batches",
        "models": "Models",
        "loop": "Loop",
        "studies": "Studies",
        "export": "Export",
        "jobs": "Jobs",
    },
    "Quality": {
        "dashboard": "Dashboard",
        "solutions": "Browse",
        "review": "Review",
        "gold": "Gold questions",
        "judges": "Judges",
    },
    "Project": {"team": "Team", "audit": "Audit log", "settings": "Settings"},
}
# Pages whose address is not under their link's.
FILED_UNDER = {
    "machines": "judges",
    "problems": "solutions",
    "labels": "solutions",
    "tutorial": "instructions",
    "lease": "my-work",
}


def _sections(request: HttpRequest, member: Membership) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    here = request.resolver_match.url_name if request.resolver_match else None
    for title, pages in SECTIONS.items():
        links = []
        for name, label in pages.items():
            url = reverse(name, args=[member.project.slug])
            if may_open(member, url):
                below = name != "home" and request.path.startswith(unquote(url))
                links.append(
                    {
                        "url": url,
                        "label": label,
                        "current": below or FILED_UNDER.get(here or "", here) == name,
                    }
                )
        if links:
            yield title, links


def context(request: HttpRequest) -> dict[str, Any]:
    subject = getattr(request, "subject", None)
    member = subject.member if isinstance(subject, Lease) else subject
    if not isinstance(member, Membership):
        return {}
    # Lazy, so that a task sent through htmx does not pay for it.
    return {"member": member, "project": member.project, "navigation": partial(_sections, request, member)}
