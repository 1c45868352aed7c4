"""Jobs: their progress, log and result, cancelling them, and running them again."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotation.domain.exchange import previewing
from annotation.domain.jobs import job_queue, worker_status
from annotation.domain.runtime import job_catalog
from annotation.models import Job, Membership, Role
from annotation.views.access import POST, may_open, page_of, requires
from annotation.views.errors import is_script
from annotation.views.jobs import results


@requires(Role.RESEARCHER)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    rows = (
        job_queue.listed(member.project)
        .select_related("created_by")
        .defer("log", "parameters", "result")
        .order_by("-pk")
    )
    context = {"page": page_of(request, rows), "duties": worker_status.duties(member.project)}
    return render(request, "jobs/index.html", context)


def _links(job: Job) -> Iterator[tuple[str, str]]:
    """The text and the address of each button under a job that has ended."""
    job_type, slug = job_catalog.type_of(job), job.project.slug
    if job.unfinished:
        previews = job.upload.jobs.filter(kind=previewing.PREVIEW_IMPORT.name) if job.upload else None
        if previews and (preview := previews.order_by("pk").last()):
            yield "Set it up again", f"{reverse('import-preview', args=[slug, preview.pk])}?again={job.pk}"
        elif job_type.form:
            yield "Set it up again", f"{reverse(job_type.form, args=[slug])}?again={job.pk}"
    values = {"job": job.pk, **job.result}
    for link in job_type.links if job.result else ():
        if all(values.get(key) for key in (link.key, link.when) if key) and not values.get(link.unless):
            url = reverse(link.page, args=[slug, values[link.key]] if link.key else [slug])
            yield link.text.format_map(values), "?".join(filter(None, [url, link.query.format_map(values)]))


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = get_object_or_404(member.project.jobs, pk=job_id)
    job_type = job_catalog.type_of(job)
    context: dict[str, Any] = {
        "job": job,
        "ahead": job.project.jobs.filter(state=Job.State.RUNNING, lane=job.lane).exclude(pk=job.pk).first(),
        "stranded": worker_status.is_stranded(job),
        "may_control": job_catalog.may_control(member, job),
        "can_run_again": job_catalog.can_run_again(job),
        "kept": job_type.what_was_kept(job) if job.unfinished else "",
        "links": [] if job.active else [(text, url) for text, url in _links(job) if may_open(member, url)],
    }
    if job.state == Job.State.DONE:
        context |= {"result_template": job_type.result_template, **results.context(job)}
    return render(request, "jobs/state.html" if is_script(request) else "jobs/show.html", context)


@requires(Role.RESEARCHER, POST)
def cancel(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job_catalog.cancel(member, get_object_or_404(member.project.jobs, pk=job_id))
    return redirect("job", member.project.slug, job_id)


@requires(Role.RESEARCHER, POST)
def run_again(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = job_catalog.run_again(member, get_object_or_404(member.project.jobs, pk=job_id))
    return redirect("job", member.project.slug, job.pk)
