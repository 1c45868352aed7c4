"""Gold questions."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import annotations
from annotation.domain.labeling import gold, gold_tasks, standing
from annotation.forms.labeling import GoldForm
from annotation.models import Gold, Membership, Project, Role, Solution
from annotation.views.access import FORM, POST, page_of, posted, refusals_on, requires


@contextmanager
def warning_if_screening_ends(request: HttpRequest, project: Project) -> Iterator[None]:
    was_on = standing.screening_is_on(project)
    yield
    if was_on and not standing.screening_is_on(project):
        messages.warning(request, "Screening is now off, for want of questions. Newcomers get real tasks.")


@requires(Role.ADMIN)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    rows = gold.with_answers(project).select_related("solution__problem").order_by("-active", "-pk")
    context = {
        "page": page_of(request, rows),
        "in_use": {use: gold_tasks.in_use(project)[use] for use in Gold.Use.values},
        "screening_length": standing.screening_length(project),
    }
    return render(request, "labeling/gold/index.html", context)


def _initial(member: Membership, solution: Solution) -> dict[str, object]:
    if question := member.project.gold.filter(solution=solution.original_id).first():
        errors = question.first_errors
        return {
            "first_errors": errors,
            "no_error": not errors,
            "explanation": question.explanation,
            "use": question.use,
        }
    # Start from what the labels say, and from the use of the question before.
    before = member.project.gold.order_by("pk").last()
    found = set(
        annotations.usable(member.project)
        .filter(solution=solution.original_id)
        .filter(annotations.HAS_VERDICT, suggested=False)
        .values_list("first_error", flat=True)
    )
    return {"first_errors": found - {None}, "no_error": found == {None}, "use": before and before.use}


@requires(Role.ADMIN, FORM)
def edit(request: HttpRequest, member: Membership, solution_id: int) -> HttpResponse:
    solution = get_object_or_404(Solution.objects.of(member.project), pk=solution_id)
    form = GoldForm(solution, posted(request), initial=_initial(member, solution))
    if form.is_valid():
        with refusals_on(form):
            data, use = form.cleaned_data, Gold.Use(form.cleaned_data["use"])
            with warning_if_screening_ends(request, member.project):
                gold.save(solution, data["first_errors"], data["explanation"], use, member.user)
            messages.success(request, "The gold question is saved.")
            return redirect("gold", member.project.slug)
    ticked = {str(step) for step in form["first_errors"].value() or ()}
    steps = [(text, str(i) in ticked) for i, text in enumerate(solution.steps)]
    context = {"form": form, "solution": solution, "steps": steps, "unfit": gold.why_unfit(solution)}
    return render(request, "labeling/gold/edit.html", context)


@requires(Role.ADMIN, POST)
def retire(request: HttpRequest, member: Membership, solution_id: int) -> HttpResponse:
    with warning_if_screening_ends(request, member.project):
        gold.retire(get_object_or_404(member.project.gold, solution=solution_id), member.user)
    messages.success(request, "The question is retired. Save it again to bring it back.")
    return redirect("gold", member.project.slug)
