"""The labeling page, and a labeler's own history."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotation.domain.generation import candidates
from annotation.domain.labeling import history, leasing, offers, standing, statistics, submitting
from annotation.models import Lease, Membership, Role
from annotation.typesetting import typeset
from annotation.views.access import GET, POST, holds_lease, page_of, requires
from annotation.views.errors import is_script
from annotation.views.labeling import workbench
from rewardmodel.core.validation import validated
from rewardmodel.labels.submissions import MAX_TEXT, noted_path


def _workbench(lease: Lease) -> dict[str, Any]:
    """The context for a task that has not been submitted."""
    context = workbench.context(
        offers.question(lease),
        reverse("submit", args=[lease.pk]),
        key=lease.pk,
        draft=lease.draft,
        draft_url=reverse("draft", args=[lease.pk]),
        lost=lease.lost or lease.state == Lease.State.LAPSED,
    )
    if context["question"].has_fresh and lease.state == Lease.State.ACTIVE:
        context["fresh_url"] = reverse("candidates", args=[lease.pk])
    if standing.is_screening(lease.task):
        context["screening_number"] = standing.screening_answers(lease.member).count() + 1
    else:
        context["skip_url"] = reverse("skip", args=[lease.pk])
    return context


def _next_task(request: HttpRequest, member: Membership, **notice: Any) -> HttpResponse:
    whole_page = not is_script(request)
    # A task whose slot is gone is shown once more, since this browser may have ratings that never arrived.
    # If it has none, the page's script asks for the next task.
    taken = leasing.take(member, keep_lost=whole_page)
    if isinstance(taken, leasing.NoTask) and not taken.barred and "Stepmark-Waiting" in request.headers:
        # Leaves the page, and the focus on it, as it is.
        return HttpResponse(status=204)
    context = _workbench(taken) if isinstance(taken, Lease) else {"no_task": taken}
    if whole_page:
        return render(request, "labeling/page.html", context | notice | {"lapsed": history.lapsed(member)})
    return render(request, "labeling/next.html", context | notice)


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
    """Answers 204 if the draft was stored, and otherwise with the newer one that the server has."""
    sent = workbench.answer(request)
    leasing.save_draft(lease, sent)
    if lease.draft and lease.draft["saved_at"] > validated(leasing.Draft, sent).saved_at:
        return JsonResponse(lease.draft)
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
        "page": page_of(request, history.finished(member)),
        "lapsed": history.lapsed(member),
        "figures": statistics.own_figures(member),
        "by_day": statistics.by_day(labels),
        "mix": statistics.rating_mix(labels),
        "screened": screened,
        "missed": answers.exclude(gold_agrees=True) if screened else [],
    }
    return render(request, "labeling/my_work.html", context)


@holds_lease(GET)
def show(request: HttpRequest, lease: Lease) -> HttpResponse:
    """An earlier task: to finish if it lapsed, to correct while that is allowed, or else to read."""
    slug = lease.member.project.slug
    if lease.state == Lease.State.LAPSED and not standing.is_screening(lease.task):
        return render(request, "labeling/page.html", _workbench(lease) | {"reopened": True})
    if lease.state == Lease.State.SKIPPED:
        return render(request, "labeling/final.html", {"question": offers.question(lease)})
    stored = lease.annotations.filter(superseded=False).first()
    if stored is None:
        return redirect("label", slug)
    question = offers.question(lease)
    earlier = lease.annotations.filter(superseded=True).order_by("pk")
    about = {"stored": stored, "earlier": earlier, "question": question}
    if reason := submitting.why_final(lease):
        steps = [
            {"noted": noted, "tags": stored.tags_at(position), "corrected": stored.corrected_at(position)}
            for position, noted in enumerate(noted_path(stored.label, stored.notes))
        ]
        return render(request, "labeling/final.html", about | {"steps": steps, "reason": reason})
    url, key = reverse("correct", args=[lease.pk]), f"{lease.pk}:{lease.fingerprint}"
    context = workbench.context(question, url, key=key, start=lease.draft, button="Save the correction")
    return render(request, "labeling/correct.html", context | about)


@holds_lease()
def correct(request: HttpRequest, lease: Lease) -> HttpResponse:
    changed = submitting.correct(lease, workbench.answer(request)).created
    messages.success(request, "Your correction is saved." if changed else "Your label is unchanged.")
    return HttpResponseClientRedirect(reverse("my-work", args=[lease.member.project.slug]))
