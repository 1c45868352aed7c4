"""Correcting a reference answer or a grade."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotation.domain.corpus import corrections
from annotation.forms.corpus import CorrectionForm
from annotation.models import Membership, Role, Solution
from annotation.views.access import POST, requires
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade


@requires(Role.ADMIN, POST)
def correct(request: HttpRequest, member: Membership, solution_id: int) -> HttpResponse:
    solution = get_object_or_404(Solution.objects.of(member.project), pk=solution_id)
    form = CorrectionForm(request.POST)
    if not form.is_valid() or not (form.cleaned_data["grade"] or "answer" in request.POST):
        raise Refusal("Give a grade, or a reference answer of at most 2,000 characters.")
    if grade := form.cleaned_data["grade"]:
        changed = corrections.set_grade(solution, Grade(grade), member.user)
        messages.success(request, f"Solutions with this answer that are now {grade}: {changed:,}.")
    else:
        corrections.set_answer(solution.problem, form.cleaned_data["answer"], member.user)
        messages.success(request, "The reference answer is saved. The problem's solutions are graded again.")
    return redirect("solution", member.project.slug, solution.pk)
