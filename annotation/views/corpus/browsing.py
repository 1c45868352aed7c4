"""The browser for problems, solutions and labels."""

import json

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotation.domain.corpus import browsing, split_moves, stored_scores, verdicts
from annotation.domain.labeling import review
from annotation.domain.learning import registry
from annotation.forms.corpus import MoveForm
from annotation.forms.filters import LabelFilter, ProblemFilter, SolutionFilter
from annotation.models import Annotation, Gold, Membership, Role, Solution
from annotation.views.access import POST, page_of, requires
from annotation.views.corpus import comparison
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split


@requires(Role.RESEARCHER)
def problems(request: HttpRequest, member: Membership) -> HttpResponse:
    form = ProblemFilter(member.project, request.GET)
    page = page_of(request, browsing.problems(member.project, form.filters()))
    solutions = Solution.objects.of(member.project).filter(problem__in=list(page))
    counts = dict(solutions.values_list("problem").annotate(Count("pk")))
    rows = [(problem, counts.get(problem.pk, 0)) for problem in page]
    context = {
        "form": form,
        "page": page,
        "rows": rows,
        "move": MoveForm(),
        "has_moves": member.project.split_moves.exists(),
    }
    return render(request, "corpus/problems.html", context)


@requires(Role.ADMIN, POST)
def move(request: HttpRequest, member: Membership) -> HttpResponse:
    project, form = member.project, MoveForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose the split to move the problems to.")
    matching = browsing.problems(project, ProblemFilter(project, request.GET).filters())
    outcome = split_moves.move(project, matching, Split(form.cleaned_data["to"]), member.user)
    moved, trained_on, tuned_on = outcome.total, outcome.trained_on, outcome.tuned_on
    messages.success(request, f"Problems moved to {form.cleaned_data['to']}: {moved:,}.")
    if trained_on:
        messages.warning(
            request, f"Problems that stay in train, as a model was trained on them: {trained_on:,}."
        )
    if tuned_on:
        messages.warning(
            request, f"Problems that stay out of test, as a model was tuned on them: {tuned_on:,}."
        )
    return redirect(f"{reverse('problems', args=[project.slug])}?{request.GET.urlencode()}")


@requires(Role.RESEARCHER)
def solutions(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = SolutionFilter(project, request.GET)
    filters = form.filters()
    rows = browsing.with_scores(project, browsing.solutions(project, filters), filters.get("order", ""))
    rows, model = rows.annotate(labelled=browsing.is_labelled(project)), stored_scores.default_model(project)
    return render(
        request, "corpus/solutions.html", {"form": form, "page": page_of(request, rows), "model": model}
    )


@requires(Role.RESEARCHER)
def labels(request: HttpRequest, member: Membership) -> HttpResponse:
    form = LabelFilter(member.project, request.GET)
    rows = browsing.labels(member.project, form.filters()).select_related("solution__problem", "member__user")
    return render(
        request,
        "corpus/labels.html",
        {"form": form, "page": page_of(request, rows.defer("document", "header"))},
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@requires(Role.RESEARCHER)
def solution(request: HttpRequest, member: Membership, solution_id: int) -> HttpResponse:
    project = member.project
    shown = get_object_or_404(Solution.objects.of(project).select_related("problem"), pk=solution_id)
    stored = Annotation.objects.of(project).filter(solution=shown.original_id)
    labels = list(stored.select_related("member__user").order_by("pk"))
    wanted = request.GET.get("model")
    model = registry.find(project, wanted) if wanted else stored_scores.default_model(project)
    score = model and model.scores.filter(solution=shown).first()
    scores = (score and score.step_scores) or []
    context = {
        "solution": shown,
        "labels": labels,
        "metadata": [(key, _as_text(value)) for key, value in shown.metadata.items()],
        "rows": comparison.rows(shown.steps, labels, scores),
        "model": model if scores else None,
        "scorer": model,
        "score": score,
        "models": project.model_versions.order_by("-pk").only("origin", "base"),
        "accepted": verdicts.accepted(project).filter(solution=shown.original_id).first(),
        "gold": Gold.objects.filter(solution=shown.original_id, active=True).first(),
        "reviewable": review.reviewable(project).filter(solution=shown.original_id).exists(),
    }
    return render(request, "corpus/solution.html", context)
