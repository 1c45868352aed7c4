"""Uploading a file, looking at what it holds, and importing it."""

from itertools import zip_longest
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from annotation import downloads
from annotation.domain.core import uploads
from annotation.domain.exchange import fetching, importing, previewing
from annotation.domain.exchange.previewing import PREVIEW_IMPORT
from annotation.forms.exchange import FORMATS_IN, ImportForm, UploadForm
from annotation.models import Job, Membership, Role
from annotation.views.access import FORM, POST, posted, refusals_on, requires, row_id, set_up_again
from rewardmodel.formats.published import DATA_SETS
from rewardmodel.text.conversations import Turn


@requires(Role.ADMIN, FORM)
def upload(request: HttpRequest, member: Membership) -> HttpResponse:
    earlier = set_up_again(request, member, importing.IMPORT, PREVIEW_IMPORT)
    options = importing.Options(**earlier.get("options", {}))
    # The preview shows the last mapping before it takes effect.
    options = options.but(last_map=True)
    redone = member.project.imports.filter(pk=row_id(request.GET.get("replace")), job__kind="import").first()
    if redone and redone.job:
        options = importing.IMPORT.parameters_of(redone.job).options.but(replace_labels=True)
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            job = importing.start_upload(PREVIEW_IMPORT, member, form.cleaned_data["file"], options)
            return redirect("import-preview", member.project.slug, job.pk)
    imports = member.project.imports.filter(published=True).order_by("-pk")[:20]
    context = {"form": form, "imports": imports, "data_sets": DATA_SETS, "redone": redone}
    return render(request, "exchange/import.html", context)


@requires(Role.ADMIN, FORM)
def preview(request: HttpRequest, member: Membership, preview_id: int) -> HttpResponse:
    job = get_object_or_404(member.project.jobs, pk=preview_id, kind=PREVIEW_IMPORT.name)
    if job.state != Job.State.DONE:
        return render(request, "exchange/preview.html", {"job": job})
    form = ImportForm(
        job.result,
        (set_up_again(request, member, importing.IMPORT) or job.parameters)["options"],
        posted(request),
    )
    if form.is_valid():
        file = uploads.of(job)
        with refusals_on(form):
            job_type = PREVIEW_IMPORT if "preview" in request.POST else importing.IMPORT
            started = importing.start(job_type, member, file, form.settings())
            page = "import-preview" if started.kind == PREVIEW_IMPORT.name else "job"
            return redirect(page, member.project.slug, started.pk)
    return render(request, "exchange/preview.html", {"job": job, "form": form, **_laid_out(job.result)})


def _laid_out(found: dict[str, Any]) -> dict[str, Any]:
    longest = previewing.LONGEST_COLUMN
    return {
        "found": found,
        "formats": found.get("harnesses") or [FORMATS_IN[name] for name in found["formats"]],
        "lengths": {
            f"{n}{'+' if n == longest else ''}": count
            for n, count in enumerate(found["lengths"])
            if n or count
        },
        "shown": [(row, _steps(row)) for row in found["shown"]],
    }


def _steps(row: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Each step's text and rating, with the turns before it if it is a conversation's."""
    contexts = [[Turn(**turn) for turn in turns] for turns in row.get("contexts") or ()]
    return list(zip_longest(row["steps"], row["ratings"][: len(row["steps"])], contexts))


@requires(Role.ADMIN)
def rejects(request: HttpRequest, member: Membership, import_id: int) -> HttpResponseBase:
    return downloads.rejects(member, import_id)


@requires(Role.ADMIN, POST)
def fetch(request: HttpRequest, member: Membership) -> HttpResponse:
    return redirect("job", member.project.slug, fetching.start(member, request.POST.get("name", "")).pk)
