"""The review queue and rulings."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.db.models import Prefetch
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotation.domain.corpus import stored_scores, verdicts
from annotation.domain.labeling import review
from annotation.domain.labeling.review import Cause
from annotation.forms.labeling import RulingForm
from annotation.models import Membership, Project, Role, Solution
from annotation.views.access import FORM, page_of, posted, refusals_on, requires
from annotation.views.corpus import comparison
from annotation.views.labeling import gold, workbench

TITLES = {
    Cause.CONFLICT: "Conflicts",
    Cause.FLAG: "Flags",
    Cause.BAD_PROBLEM: "Bad problems",
    Cause.DISPUTE: "Disputed by the model",
}


def _cause(request: HttpRequest) -> Cause | None:
    try:
        return Cause(request.GET["cause"]) if "cause" in request.GET else None
    except ValueError:
        raise Http404 from None


@requires(Role.ADMIN)
def queue(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    waiting = review.waiting(project)
    cause = _cause(request) or next((cause for cause in Cause if waiting[cause]), Cause.CONFLICT)
    labels = (
        review.reviewable(project).select_related("member__user").defer("document", "header").order_by("pk")
    )
    rows = review.queue(project, cause).prefetch_related(Prefetch("annotations", labels, to_attr="labels"))
    tabs = [(kind, TITLES[kind], count) for kind, count in waiting.items()]
    page = page_of(request, rows, waiting[cause])
    return render(request, "labeling/review/queue.html", {"tabs": tabs, "cause": cause, "page": page})


def _note_key(solution: Solution) -> str:
    """Name the session's entry that keeps a reviewer's note while they rate the solution themselves."""
    return f"ruling-note:{solution.pk}"


def _ruled(request: HttpRequest, member: Membership, solution: Solution) -> str:
    """Say that the ruling is stored, and give the address of what to look at next."""
    request.session.pop(_note_key(solution), None)
    messages.success(request, f"Your ruling on solution {solution.pk} is saved.")
    slug, cause = member.project.slug, _cause(request)
    if cause is None:
        return reverse("solution", args=[slug, solution.pk])
    following = review.queue(member.project, cause).first()
    page = reverse("ruling", args=[slug, following.pk]) if following else reverse("review", args=[slug])
    return f"{page}?cause={cause}"


@contextmanager
def _warnings(request: HttpRequest, project: Project) -> Iterator[None]:
    """Say what else a ruling has brought about."""
    had_accepted = verdicts.acceptance(project)
    with gold.warning_if_screening_ends(request, project):
        yield
    if had_accepted and not verdicts.acceptance(project):
        messages.warning(
            request,
            "The judges' accepted verdicts are withdrawn, as this ruling changes their audit. "
            "You can accept them again under Judges.",
        )


def _solution(member: Membership, solution_id: int) -> Solution:
    return get_object_or_404(Solution.objects.of(member.project), pk=solution_id, duplicate_of=None)


@requires(Role.ADMIN, FORM)
def ruling(request: HttpRequest, member: Membership, solution_id: int) -> HttpResponse:
    project, solution = member.project, _solution(member, solution_id)
    form = RulingForm(posted(request), initial={"note": request.session.get(_note_key(solution))})
    if form.is_valid():
        data = form.cleaned_data
        if data["overrule"]:
            request.session[_note_key(solution)] = data["note"]
            args = [project.slug, solution.pk, data["seen"]]
            return redirect(reverse("overrule", args=args, query=request.GET))
        with refusals_on(form), _warnings(request, project):
            if data["accept"]:
                review.accept(member, solution, data["accept"], data["seen"], data["note"])
            else:
                review.reject(member, solution, data["seen"], data["note"])
            return redirect(_ruled(request, member, solution))
    labels = list(
        review.reviewable(project).filter(solution=solution).select_related("member__user").order_by("pk")
    )
    scores = stored_scores.step_scores(project, [solution.pk]).get(solution.pk, [])
    context = {
        "form": form,
        "solution": solution,
        "labels": labels,
        "seen": labels[-1].pk if labels else 0,
        "rows": comparison.rows(solution.steps, labels, scores),
        "model": stored_scores.default_model(project) if scores else None,
        "reviews": solution.reviews.select_related("reviewer__user").order_by("-pk"),
    }
    return render(request, "labeling/review/ruling.html", context)


@requires(Role.ADMIN, FORM)
def overrule(request: HttpRequest, member: Membership, solution_id: int, seen: int) -> HttpResponse:
    solution = _solution(member, solution_id)
    note = request.session.get(_note_key(solution), "")
    if request.method == "POST":
        with _warnings(request, member.project):
            review.overrule(member, solution, seen, workbench.answer(request), note)
        return HttpResponseClientRedirect(_ruled(request, member, solution))
    key = f"ruling:{member.pk}:{solution.pk}"
    labels_url = reverse("ruling", args=[member.project.slug, solution.pk], query=request.GET)
    context = workbench.context(
        review.question(solution), request.get_full_path(), key=key, button="Overrule", reload_url=labels_url
    )
    return render(request, "labeling/review/overrule.html", context | {"solution": solution, "note": note})
