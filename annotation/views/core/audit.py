"""The audit log."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.models import Event, Membership, Role
from annotation.views.access import page_of, requires


@requires(Role.ADMIN)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    events = member.project.events.select_related("by").order_by("-pk")
    if (kind := request.GET.get("kind")) in Event.Kind.values:
        events = events.filter(kind=kind)
    context = {"page": page_of(request, events), "kinds": Event.Kind.choices, "kind": kind}
    return render(request, "core/audit.html", context)
