"""Judges beside people: the comparison, one judge with its rubric, and a rubric's trial."""

from typing import Any

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import verdicts
from annotation.domain.generation import autolabeling
from annotation.domain.jobs import job_queue
from annotation.domain.judging import comparison, judges, trials
from annotation.forms.judging import NewJudgeForm, RubricForm, TermsForm
from annotation.models import Job, Judge, Membership, Role, Rubric, Solution
from annotation.views.access import FORM, POST, page_of, posted, refusals_on, requires, row_id
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod


@requires(Role.RESEARCHER)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    compared = comparison.compare(project)
    ids = dict(project.judges.values_list("name", "pk"))
    rows = [{"name": name, "id": ids[name], **row} for name, row in compared["judges"].items()]
    panel = [judges.settings_of(project, name) for name in compared["panel"]["judges"]]
    context = {
        **compared,
        "may_differ": len(panel) > 1 or any(settings and settings.votes > 1 for settings in panel),
        "rows": sorted(rows, key=lambda row: -(row["first_error"] or 0)),
        "running": job_queue.running(project).filter(kind=autolabeling.AUTOLABEL.name),
    }
    return render(request, "judging/index.html", context)


@requires(Role.RESEARCHER, FORM)
def create(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    server = {"generator_url": project.generator.get("generator_url")}
    form = NewJudgeForm(project, posted(request), initial=server)
    terms = TermsForm(posted(request))
    if form.is_valid() and terms.is_valid():
        with refusals_on(form):
            judge = judges.save(
                project, form.cleaned_data["name"], form.settings(), member.user, new=True
            ).judge
            judges.set_terms(judge, **terms.settings().model_dump())
            messages.success(request, f"Added {judge}. Nothing has been sent to it yet.")
            return redirect("judge", project.slug, judge.pk)
    return render(request, "judging/create.html", {"form": form, "terms": terms})


def _adopt(request: HttpRequest, member: Membership, judge: Judge, settings: Any) -> HttpResponse:
    before, now = judges.rubric(judge), judges.save(member.project, judge.name, settings, member.user)
    if before == now:
        messages.success(request, f"Saved. It asks as before, so it is still {now}.")
    else:
        messages.success(request, f"This is now {now}. Stored verdicts stay until the judge runs again.")
    return redirect("judge", member.project.slug, judge.pk)


@requires(Role.RESEARCHER, FORM)
def show(request: HttpRequest, member: Membership, judge_id: int) -> HttpResponse:
    project = member.project
    judge = get_object_or_404(project.judges, pk=judge_id)
    current = judges.rubric(judge)
    shown = judge.rubrics.filter(pk=row_id(request.GET.get("from"))).first() or current
    form = RubricForm(project, posted(request), initial=shown.stored_settings if shown else {})
    if form.is_valid():
        with refusals_on(form):
            if "try" in request.POST:
                return redirect("job", project.slug, trials.start(member, judge, form.settings()).pk)
            return _adopt(request, member, judge, form.settings())
    page = page_of(request, comparison.differences(project, judge.name).select_related("solution__problem"))
    people = comparison.peoples_verdicts(project, [label.solution_id for label in page])
    context = {
        "judge": judge,
        "rubric": current,
        "form": form,
        "editing": bool(form.errors) or shown != current,
        "terms": TermsForm(initial=vars(judge)),
        "verdicts": verdicts.of(project, [judge.name]).count(),
        "spending": judges.spending(judge),
        "outlook": current and trials.outlook(current),
        "trial_size": trials.SIZE,
        "has_labels": verdicts.by_people(project).exists(),
        "versions": judge.rubrics.exclude(version=None).annotate(paid=Count("calls")).order_by("-version"),
        "page": page,
        "differences": [(label, people.get(label.solution_id)) for label in page],
    }
    return render(request, "judging/show.html", context)


@requires(Role.RESEARCHER, POST)
def set_terms(request: HttpRequest, member: Membership, judge_id: int) -> HttpResponse:
    judge, form = get_object_or_404(member.project.judges, pk=judge_id), TermsForm(request.POST)
    if not form.is_valid():
        raise Refusal("A price is a number, from 0 up.")
    judges.set_terms(judge, **form.settings().model_dump())
    messages.success(request, "Saved.")
    return redirect("judge", member.project.slug, judge.pk)


@requires(Role.RESEARCHER, POST)
def run(request: HttpRequest, member: Membership, judge_id: int) -> HttpResponse:
    judge = get_object_or_404(member.project.judges, pk=judge_id)
    if judges.rubric(judge) is None:
        raise Refusal(f"The verdicts of {judge} were imported. Give it a model before it can judge more.")
    settings = autolabeling.AutolabelSettings(
        method=AutolabelMethod.JUDGE,
        judge=judge.name,
        labelled_only="labelled_only" in request.POST,
        limit=trials.SIZE if "few" in request.POST else None,
    )
    return redirect("job", member.project.slug, autolabeling.start(member, settings).pk)


@requires(Role.RESEARCHER, FORM)
def trial(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    project = member.project
    job = get_object_or_404(project.jobs, pk=job_id)
    if job.kind != trials.TRY_RUBRIC.name or job.state != Job.State.DONE:
        raise Refusal("That job is not a finished trial of a rubric.")
    rubric = get_object_or_404(Rubric, pk=job.result["rubric"])
    if request.method == "POST":
        return _adopt(request, member, rubric.judge, rubric.settings)
    calls = rubric.calls.select_related("annotation").in_bulk([row["call"] for row in job.result["rows"]])
    solutions = Solution.objects.select_related("problem").in_bulk(
        [row["solution"] for row in job.result["rows"]]
    )
    rows = [
        row | {"solution": solutions[row["solution"]], "call": calls[row["call"]], **trials.change(row)}
        for row in job.result["rows"]
        if row["solution"] in solutions
    ]
    context = {
        **job.result,
        "rubric": rubric,
        "in_force": rubric == judges.rubric(rubric.judge),
        "rows": sorted(rows, key=lambda row: (not row["change"], row["is_right"])),
        "outlook": trials.outlook(rubric),
    }
    return render(request, "judging/trial.html", context)
