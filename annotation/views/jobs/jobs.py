"""Jobs: their progress and log, and cancelling them."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.core import permissions
from annotation.domain.jobs import job_queue, worker_status
from annotation.models import Job, Membership, Role, Solution
from annotation.views.access import POST, page_of, requires
from annotation.views.corpus import comparison
from annotation.views.errors import is_script
from annotation.views.learning import plots

# Of the solutions that were sent to be scored; the API gives all.
SHOWN = 10
# Where a job that did not finish can be started again. The other kinds have links of their own.
FORMS: dict[str, str] = {
    Job.Kind.RELEASE: "releases",
    Job.Kind.STUDY: "studies",
    Job.Kind.RESPLIT: "settings",
    Job.Kind.RETRAIN: "train",
    Job.Kind.TRAIN: "train",
    Job.Kind.SCORE: "models",
    Job.Kind.EVALUATE: "models",
    Job.Kind.ADD_MODEL: "add-model",
    Job.Kind.AUTOLABEL: "machines",
    Job.Kind.SAMPLE: "sample",
    Job.Kind.PREVIEW_BATCH: "new-batch",
    Job.Kind.BATCH: "new-batch",
}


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


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = get_object_or_404(member.project.jobs, pk=job_id)
    ahead = member.project.jobs.filter(state=Job.State.RUNNING, lane=job.lane).exclude(pk=job.pk).first()
    context: dict[str, Any] = {"job": job, "ahead": ahead, "may_cancel": permissions.may_cancel(member, job)}
    context["stranded"] = worker_status.is_stranded(job)
    if job.state != Job.State.DONE and context["may_cancel"]:
        context["again"] = FORMS.get(job.kind)
    if job.upload:
        context["previewed"] = job.upload.jobs.filter(kind=Job.Kind.PREVIEW_IMPORT).order_by("pk").last()
    if job.kind == Job.Kind.TRY and job.state == Job.State.DONE:
        context["pasted"] = [
            (given["problem"], result, comparison.rows(result["steps"], [], result["step_scores"]))
            for given, result in zip(
                job.parameters["solutions"][:SHOWN], job.result["solutions"], strict=False
            )
        ]
    if job.kind == Job.Kind.PREVIEW_BATCH and job.state == Job.State.DONE:
        picks = job.result["picks"]
        solutions = Solution.objects.select_related("problem").in_bulk([pick["solution"] for pick in picks])
        context["preview"] = plots.survey(job.result) | {
            "picks": [(p, solutions[p["solution"]]) for p in picks]
        }
    return render(request, "jobs/state.html" if is_script(request) else "jobs/show.html", context)


@requires(Role.RESEARCHER, POST)
def cancel(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = get_object_or_404(member.project.jobs, pk=job_id)
    permissions.require_cancel(member, job)
    job_queue.cancel(job)
    return redirect("job", member.project.slug, job.pk)
