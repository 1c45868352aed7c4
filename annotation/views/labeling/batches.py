"""Batches: opening one, what it picked, and how far its labelers agree."""

from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import browsing, stored_scores, verdicts
from annotation.domain.labeling import batch_settings, batches, statistics, suggestions
from annotation.domain.loop import batch_selection
from annotation.domain.loop.batch_selection import OPEN_BATCH, PREVIEW_BATCH
from annotation.forms.batches import MODES, BatchForm
from annotation.forms.filters import LabelFilter, SolutionFilter
from annotation.forms.mending import AssigneesForm
from annotation.models import Membership, Role, Slot
from annotation.views.access import FORM, POST, page_of, posted, refusals_on, requires, set_up_again
from rewardmodel.core.records import Mode
from rewardmodel.selection.strategies import PROPOSED_STRATEGY, Strategy


@requires(Role.RESEARCHER)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    rows = statistics.with_progress(member.project.batches.select_related("selector")).order_by("-generation")
    return render(request, "labeling/batches/index.html", {"page": page_of(request, rows)})


@requires(Role.RESEARCHER, FORM)
def create(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    model = stored_scores.default_model(project)
    within, filtered = None, request.GET.get("filtered")
    if earlier := set_up_again(request, member, OPEN_BATCH, PREVIEW_BATCH):
        within = earlier["within"]
    elif filtered == "labels":
        within = {"labels": LabelFilter(project, request.GET).filters()}
    elif filtered is not None:
        within, filtered = SolutionFilter(project, request.GET).filters(), "solutions"
    if within is None:
        available = batches.pool(project).count()
        size = min(available, batches.default_size(project))
    else:
        available = browsing.solutions(project, within).count()
        size = min(available, batch_settings.MAX_SIZE)
    usual = PROPOSED_STRATEGY if within is None else Strategy.UNIFORM
    strategy = request.GET.get("strategy", usual)
    initial = {"size": size, "strategy": strategy, "again": filtered == "labels", **earlier}
    form = BatchForm(project, within, posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            job = batch_selection.start(member, form.plan(), preview="preview" in request.POST)
            return redirect("job", project.slug, job.pk)
    accepted = verdicts.accepted(project).count()
    context = {
        "form": form,
        "available": available,
        "filtered": filtered,
        "model": model,
        "accepted": accepted,
    }
    return render(request, "labeling/batches/create.html", context)


@requires(Role.RESEARCHER, POST)
def open_previewed(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    job = get_object_or_404(member.project.jobs, pk=job_id)
    return redirect("job", member.project.slug, batch_selection.open_previewed(member, job).pk)


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, generation: int) -> HttpResponse:
    batch = get_object_or_404(statistics.with_progress(member.project.batches.all()), generation=generation)
    tasks = batch.tasks.filter(gold=None)
    rows = tasks.select_related("solution", "problem").annotate(
        filled=Count("slots", filter=Q(slots__state=Slot.State.FILLED))
    )
    context = {
        "batch": batch,
        "mode": MODES[Mode(batch.mode)],
        "page": page_of(request, rows.order_by("rank")),
        "grades": dict(tasks.values_list("solution__grade").annotate(Count("pk"))),
        "agreement": statistics.batch_agreement(batch),
        "arms": suggestions.effect(batch),
        "assignees": batch.assignees.select_related("user"),
        "returnable": batches.returnable(batch).count() if batch.closed else 0,
        "returned": tasks.exclude(returned=None).count(),
        "is_stranded": batch.assignees.exists() and not batch.assignees.filter(active=True).exists(),
    }
    return render(request, "labeling/batches/show.html", context)


@requires(Role.RESEARCHER, POST)
def close(request: HttpRequest, member: Membership, generation: int) -> HttpResponse:
    batch = get_object_or_404(member.project.batches, generation=generation)
    batches.set_closed(batch, "reopen" not in request.POST, member.user)
    return redirect("batch", member.project.slug, generation)


@requires(Role.RESEARCHER, FORM)
def assign(request: HttpRequest, member: Membership, generation: int) -> HttpResponse:
    batch = get_object_or_404(member.project.batches, generation=generation)
    form = AssigneesForm(batch, posted(request))
    if form.is_valid():
        with refusals_on(form):
            batches.set_assignees(batch, form.names(), member.user)
            return redirect("batch", member.project.slug, generation)
    context = {"batch": batch, "form": form, "left": batch.assignees.filter(active=False)}
    return render(request, "labeling/batches/assignees.html", context)


@requires(Role.RESEARCHER, POST)
def return_to_pool(request: HttpRequest, member: Membership, generation: int) -> HttpResponse:
    batch = get_object_or_404(member.project.batches, generation=generation)
    messages.success(
        request, f"Solutions that are back in the pool: {batches.return_to_pool(batch, member.user):,}."
    )
    return redirect("batch", member.project.slug, generation)
