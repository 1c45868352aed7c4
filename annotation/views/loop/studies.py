"""The paper's experiments: starting one, and its figure and findings."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.jobs import job_queue
from annotation.domain.loop import studying
from annotation.downloads import attachment
from annotation.forms.loop import StudyForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, page_of, posted, refusals_on, requires, set_up_again
from rewardmodel.studies.catalog import DESCRIPTIONS

TYPES = {"svg": "image/svg+xml", "csv": "text/csv; charset=utf-8", "json": "application/json"}


@requires(Role.RESEARCHER, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    usual = {"quick": True, "practice": not studying.has_test_samples(project)}
    form = StudyForm(project, posted(request), set_up_again(request, member, studying.STUDY) or usual)
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", project.slug, studying.start(member, form.settings()).pk)
    context = {
        "form": form,
        "descriptions": DESCRIPTIONS,
        "running": job_queue.running(project).filter(kind=studying.STUDY.name),
        "page": page_of(request, project.studies.defer("figure", "table").order_by("-pk")),
    }
    return render(request, "loop/studies/index.html", context)


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, study_id: int) -> HttpResponse:
    study = get_object_or_404(member.project.studies, pk=study_id)
    context = {"study": study, "report": study.report, "efficiency": _efficiency_tables(study.report)}
    return render(request, "loop/studies/show.html", context)


def _efficiency_tables(report: dict[str, Any]) -> dict[str, dict[str, list[Any]]]:
    """For each measure, a row of fits for each arm. Only a report on active learning has any."""
    splits = report.get("efficiency_by_split", {})
    return {
        title: {
            arm: [
                splits[split].get(measure, {}).get(arm, {}).get(cost)
                for split in ("test", "validation")
                for cost in ("solutions", "steps")
            ]
            for arm in splits["test"][measure]
        }
        for measure, title in report.get("measures", {}).items()
    }


@requires(Role.RESEARCHER)
def file(request: HttpRequest, member: Membership, study_id: int, ending: str) -> HttpResponseBase:
    study = get_object_or_404(member.project.studies, pk=study_id)
    if ending not in TYPES:
        raise Http404
    return attachment([studying.files(study)[ending]], f"{study.name}.{ending}", TYPES[ending])
