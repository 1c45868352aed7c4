"""The labeling page, and a labeler's own history."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotation.domain.generation import candidates
from annotation.domain.labeling import leasing, offers, standing, statistics, submitting
from annotation.models import Lease, Membership, Role
from annotation.typesetting import typeset
from annotation.views.access import GET, POST, holds_lease, page_of, requires
from annotation.views.errors import is_script
from annotation.views.labeling import workbench
from rewardmodel.labels.submissions import MAX_TEXT


def _next_task(request: HttpRequest, member: Membership, **notice: Any) -> HttpResponse:
    taken = leasing.take(member)
    if isinstance(taken, leasing.NoTask) and not taken.barred and "Stepmark-Waiting" in request.headers:
        # Leaves the page, and the focus on it, as it is.
        return HttpResponse(status=204)
    context: dict[str, Any] = {"no_task": taken}
    if isinstance(taken, Lease):
        context = workbench.context(
            offers.question(taken),
            reverse("submit", args=[taken.pk]),
            key=taken.pk,
            draft=taken.draft,
            draft_url=reverse("draft", args=[taken.pk]),
        )
        if context["question"].has_fresh:
            context["fresh_url"] = reverse("candidates", args=[taken.pk])
        if standing.is_screening(taken.task):
            context["screening_number"] = standing.screening_answers(member).count() + 1
        else:
            context["skip_url"] = reverse("skip", args=[taken.pk])
    return render(
        request, "labeling/next.html" if is_script(request) else "labeling/page.html", context | notice
    )


@requires(Role.LABELER)
def label(request: HttpRequest, member: Membership) -> HttpResponse:
    return _next_task(request, member)


@holds_lease()
def submit(request: HttpRequest, lease: Lease) -> HttpResponse:
    receipt = submitting.submit(lease, workbench.answer(request))
    screened = standing.is_screening(lease.task)
    return _next_task(request, lease.member, saved=lease, late=not receipt.counted, screened=screened)


@holds_lease()
def draft(request: HttpRequest, lease: Lease) -> HttpResponse:
    leasing.save_draft(lease, workbench.answer(request))
    return HttpResponse(status=204)


@holds_lease()
def fresh(request: HttpRequest, lease: Lease) -> HttpResponse:
    return JsonResponse(candidates.ask(lease, workbench.answer(request)))


@holds_lease()
def skip(request: HttpRequest, lease: Lease) -> HttpResponse:
    leasing.skip(lease)
    return _next_task(request, lease.member, skipped=True)


@requires(Role.LABELER, POST)
def preview(request: HttpRequest, member: Membership) -> HttpResponse:
    return HttpResponse(typeset(request.POST.get("text", "")[:MAX_TEXT]))


@requires(Role.LABELER)
def my_work(request: HttpRequest, member: Membership) -> HttpResponse:
    labels = statistics.made_here(member.project).filter(member=member)
    screened = member.screening != Membership.Screening.PENDING
    answers = standing.screening_answers(member).select_related("lease__task__gold", "solution__problem")
    context = {
        "page": page_of(request, labels.select_related("solution__problem").order_by("-pk")),
        "figures": statistics.own_figures(member),
        "by_day": statistics.by_day(labels),
        "mix": statistics.rating_mix(labels),
        "screened": screened,
        "missed": answers.exclude(gold_agrees=True) if screened else [],
    }
    return render(request, "labeling/my_work.html", context)


@holds_lease(GET)
def show(request: HttpRequest, lease: Lease) -> HttpResponse:
    """A submitted task: open for correction while it is recent, and read-only afterwards."""
    stored = lease.annotations.filter(superseded=False).first()
    if stored is None:
        return redirect("label", lease.member.project.slug)
    question = offers.question(lease)
    if reason := submitting.why_final(lease):
        return render(
            request, "labeling/final.html", {"question": question, "stored": stored, "reason": reason}
        )
    url, key = reverse("correct", args=[lease.pk]), f"{lease.pk}:{lease.fingerprint}"
    context = workbench.context(question, url, key=key, draft=lease.draft, button="Save the correction")
    return render(request, "labeling/correct.html", context | {"stored": stored})


@holds_lease()
def correct(request: HttpRequest, lease: Lease) -> HttpResponse:
    changed = submitting.correct(lease, workbench.answer(request)).created
    messages.success(request, "Your correction is saved." if changed else "Your label is unchanged.")
    return HttpResponseClientRedirect(reverse("my-work", args=[lease.member.project.slug]))
