"""The page that draws what accepting verdicts would save, and from which an admin does it."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from annotation.domain.corpus import acceptances, verdicts
from annotation.domain.judging import accepting
from annotation.domain.judging.accepting import Bound, Evidence
from annotation.domain.labeling import batches
from annotation.domain.loop import batch_selection
from annotation.forms.judging import AuditForm, BoundForm
from annotation.models import Membership, Role
from annotation.templatetags.charts import REFERENCE_STYLE, Plot, Series
from annotation.views.access import POST, requires
from rewardmodel.core.errors import Refusal

ERRORS_DRAWN = [per_cent / 100 for per_cent in range(1, 21)]
USUAL_AUDIT = 200


def _charts(found: Evidence, confidence: float) -> dict[str, Plot]:
    counts = [len(found.decide(Bound(max_error=e, confidence=confidence)).accepted) for e in ERRORS_DRAWN]
    ticks = {share / 100: f"{share}%" for share in range(0, 21, 5)}

    def chart(title: str, scale: float, y_format: str) -> Plot:
        series = [
            Series(
                title, [(error, count * scale) for error, count in zip(ERRORS_DRAWN, counts, strict=True)]
            ),
            Series(
                "All that people have not labelled",
                [(x, found.open * scale) for x in ticks],
                style=REFERENCE_STYLE,
            ),
        ]
        return Plot(title, series, "Largest error allowed", ticks, y_format, (0, found.open * scale))

    if not any(counts):
        return {}
    seconds = found.seconds_a_label
    hours = {"hours": chart("Hours saved", seconds / 3600, "{:,.3g}")} if seconds else {}
    return {"share": chart("Accepted", 1 / len(found.judged), "{:.0%}"), **hours}


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership) -> HttpResponse:
    project, in_force = member.project, verdicts.acceptance(member.project)
    start = in_force or Bound(max_error=0.1)
    asked = {"error": f"{100 * start.max_error:g}", "confidence": f"{100 * start.confidence:g}"}
    form = BoundForm(asked | request.GET.dict())
    context: dict[str, Any] = {
        "form": form,
        "in_force": in_force,
        "accepted": verdicts.accepted(project).count(),
    }
    if verdicts.panel(project):
        found = accepting.evidence(project)
        free = batches.eligible(project, accepting.audit_plan(project)).count()
        size = min(max(USUAL_AUDIT - found.audited, USUAL_AUDIT // 4), free // 4)
        context |= {
            "found": found,
            "free": free,
            "rest": batches.eligible(project, accepting.rest_plan(project)).count(),
        }
        if form.is_valid():
            bound = form.bound()
            decision = found.decide(bound)
            context |= {"report": found.report(bound, decision), **_charts(found, bound.confidence)}
            size = max(size, decision.labels_needed)
        context["audit"] = AuditForm(initial={"size": max(1, min(size, free))})
    return render(request, "judging/accepting.html", context)


@requires(Role.ADMIN, POST)
def open_audit(request: HttpRequest, member: Membership) -> HttpResponse:
    if not (form := AuditForm(request.POST)).is_valid():
        raise Refusal("Give the number of solutions to audit.")
    job = batch_selection.start(member, accepting.audit_plan(member.project, form.cleaned_data["size"]))
    return redirect("job", member.project.slug, job.pk)


@requires(Role.ADMIN, POST)
def accept(request: HttpRequest, member: Membership) -> HttpResponse:
    if not (form := BoundForm(request.POST)).is_valid():
        raise Refusal("Give the largest error and the confidence, in per cent.")
    report = accepting.accept(member.project, form.bound(), member.user)
    if report["accepted"]:
        messages.success(request, f"Verdicts accepted: {report['accepted']:,}.")
    else:
        messages.warning(request, report["message"])
    return redirect(reverse("accept-verdicts", args=[member.project.slug]))


@requires(Role.ADMIN, POST)
def withdraw(request: HttpRequest, member: Membership) -> HttpResponse:
    count = acceptances.withdraw(member.project, member.user)
    messages.success(request, f"Accepted verdicts that are withdrawn, and back in the pool: {count:,}.")
    return redirect("accept-verdicts", member.project.slug)


@requires(Role.ADMIN, POST)
def send_rest(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    left = batches.eligible(project, accepting.rest_plan(project)).count()
    return redirect(
        "job", project.slug, batch_selection.start(member, accepting.rest_plan(project, max(1, left))).pk
    )
