"""Confirming a move of problems to another split, and taking one back."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import browsing, split_moves
from annotation.forms.corpus import MoveForm
from annotation.forms.filters import ProblemFilter
from annotation.models import Membership, Role
from annotation.views.access import POST, page_of, requires
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split


@requires(Role.ADMIN)
def confirm(request: HttpRequest, member: Membership) -> HttpResponse:
    project, form = member.project, MoveForm(request.GET)
    if not form.is_valid():
        raise Refusal("Choose the split to move the problems to.")
    to, matching = (
        Split(form.cleaned_data["to"]),
        browsing.problems(project, ProblemFilter(project, request.GET).filters()),
    )
    context = {
        "to": to.value,
        "outcome": split_moves.preview(project, matching, to),
        "there": matching.filter(split=to).count(),
    }
    return render(request, "corpus/confirm_move.html", context)


@requires(Role.ADMIN)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    page = page_of(request, member.project.split_moves.order_by("-pk"))
    rows = [
        (made, made.problems.count(), split_moves.would_return(made), split_moves.why_final(made))
        for made in page
    ]
    return render(request, "corpus/moves.html", {"page": page, "rows": rows})


@requires(Role.ADMIN, POST)
def take_back(request: HttpRequest, member: Membership, move_id: int) -> HttpResponse:
    count = split_moves.take_back(get_object_or_404(member.project.split_moves, pk=move_id), member.user)
    messages.success(request, f"Problems that are back in their earlier splits: {count:,}.")
    return redirect("moves", member.project.slug)
