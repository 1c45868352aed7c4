"""Downloads of the labels as they are now, and releases that never change."""

from collections import Counter

from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from annotation import downloads
from annotation.domain.corpus import annotations
from annotation.domain.exchange import exporting, releases
from annotation.domain.jobs import job_queue
from annotation.forms.exchange import ExportForm, ReleaseForm, proposed_format
from annotation.models import Membership, Role
from annotation.views.access import FORM, posted, refusals_on, requires, set_up_again


@requires(Role.ADMIN)
def export(request: HttpRequest, member: Membership) -> HttpResponseBase:
    project = member.project
    form = ExportForm(request.GET or None, proposed_format(project))
    begun, query = None, request.GET.copy()
    # The form asks for this. An address without it always gives the file.
    wants_reason = query.pop("explain", None)
    if form.is_valid():
        with refusals_on(form):
            begun = exporting.begin(project, form.settings())
            if not (wants_reason and begun.notice):
                return downloads.export(member, form.settings(), begun)
    labels = annotations.current(project)
    sources = Counter(dict(labels.values_list("source").annotate(rows=Count("*"))))
    left_out = project.members.filter(labels_excluded=True)
    excluded = labels.filter(annotations.BY_EXCLUDED).count() if left_out.exists() else 0
    context = {
        "form": form,
        "notice": begun and begun.notice,
        "is_empty": begun and begun.is_empty,
        "download_query": query.urlencode(),
        "by_people": sources["human"] - excluded,
        "simulated": sources["simulated"],
        "excluded": excluded,
        "conflicts": annotations.conflicts(project).count(),
    }
    return render(request, "exchange/export.html", context)


@requires(Role.ADMIN, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    earlier = set_up_again(request, member, releases.RELEASE)
    form = ReleaseForm(
        posted(request),
        {**proposed_format(project), "name": earlier.get("name"), **earlier.get("options", {})},
    )
    if form.is_valid():
        with refusals_on(form):
            return redirect(
                "job", project.slug, releases.start(member, form.cleaned_data["name"], form.settings()).pk
            )
    context = {
        "form": form,
        "running": job_queue.running(project).filter(kind=releases.RELEASE.name),
        "releases": project.releases.defer("card").order_by("-pk"),
    }
    return render(request, "exchange/releases.html", context)


@requires(Role.ADMIN)
def show(request: HttpRequest, member: Membership, name: str) -> HttpResponse:
    release = releases.find(member.project, name)
    # Without the Hub's metadata and the title, which the page has already.
    card = release.card.partition("\n---\n\n# ")[2].partition("\n")[2]
    return render(request, "exchange/release.html", {"release": release, "card": card})


@requires(Role.ADMIN)
def download(request: HttpRequest, member: Membership, name: str) -> HttpResponseBase:
    return downloads.release(member, name)
