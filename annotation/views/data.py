"""Uploads and downloads."""

from collections.abc import Iterator
from itertools import islice

from django.db.models import Count
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from annotation.domain import annotations, exporting, importing
from annotation.downloads import attachment
from annotation.forms.data import ExportForm, UploadForm
from annotation.models import Annotation, Membership, Role
from annotation.views.access import FORM, posted, refusals_on, requires


@requires(Role.ADMIN, FORM)
def upload(request: HttpRequest, member: Membership) -> HttpResponse:
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            job = importing.start_upload(member, form.cleaned_data["file"], form.options())
            return redirect("job", member.project.slug, job.pk)
    imports = member.project.imports.filter(published=True).order_by("-pk")[:20]
    return render(request, "data/import.html", {"form": form, "imports": imports})


def _blocks(lines: Iterator[str]) -> Iterator[str]:
    while block := "".join(islice(lines, 200)):
        yield block


@requires(Role.ADMIN)
def export(request: HttpRequest, member: Membership) -> HttpResponseBase:
    project = member.project
    form = ExportForm(request.GET or None)
    if form.is_valid():
        format = exporting.Format(form.cleaned_data["format"] or exporting.Format.PRM800K)
        source = form.cleaned_data["source"] or Annotation.Source.HUMAN
        lines = exporting.lines(
            project, format, source, form.cleaned_data["resolved"], form.cleaned_data["agreed"]
        )
        return attachment(_blocks(lines), f"{project.slug}-{format}.jsonl", "application/jsonl")
    labels = annotations.current(project)
    context = {
        "form": form,
        "sources": dict(
            labels.exclude(member__labels_excluded=True).values_list("source").annotate(Count("pk"))
        ),
        "excluded": labels.filter(member__labels_excluded=True).count(),
        "conflicts": annotations.conflicts(project).count(),
    }
    return render(request, "data/export.html", context)
