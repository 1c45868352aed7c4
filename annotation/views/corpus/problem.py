"""A problem's page, and correcting reference answers there or from a file."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import browsing, corrections, stored_scores
from annotation.domain.mending import answer_files
from annotation.forms.mending import AnswerFileForm, AnswerForm
from annotation.models import CorrectedAnswer, Membership, Problem, Role
from annotation.views.access import FORM, POST, page_of, posted, refusals_on, requires
from rewardmodel.core.errors import Refusal
from rewardmodel.grading.reading import LONGEST_ANSWER

COMMONEST = 8


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, problem_id: int) -> HttpResponse:
    project = member.project
    problem = get_object_or_404(Problem.objects.of(project).select_related("origin"), pk=problem_id)
    solutions = browsing.solutions(project, {"problem": problem.pk})
    rows = browsing.with_scores(project, solutions).annotate(labelled=browsing.is_labelled(project))
    # Where most solutions agree on another answer, the reference is the likelier mistake.
    answers = solutions.exclude(given_answer="").values("given_answer", "grade").annotate(count=Count("pk"))
    context = {
        "problem": problem,
        "page": page_of(request, rows),
        "model": stored_scores.default_model(project),
        "answers": list(answers.order_by("-count", "given_answer")[:COMMONEST]),
        "corrected": CorrectedAnswer.objects.filter(problem=problem).first(),
        "effects": corrections.effects([problem.pk]),
        "form": AnswerForm(initial={"answer": problem.answer}),
    }
    return render(request, "corpus/problem.html", context)


@requires(Role.ADMIN, POST)
def correct(request: HttpRequest, member: Membership, problem_id: int) -> HttpResponse:
    problem, form = (
        get_object_or_404(Problem.objects.of(member.project), pk=problem_id),
        AnswerForm(request.POST),
    )
    if not form.is_valid() or "answer" not in request.POST:
        raise Refusal(f"Give a reference answer of at most {LONGEST_ANSWER:,} characters.")
    if corrections.set_answer(problem, form.cleaned_data["answer"], member.user):
        messages.success(request, "The reference answer is saved. The problem's solutions are graded again.")
    else:
        messages.info(request, "That is the reference answer already.")
    return redirect("problem", member.project.slug, problem.pk)


@requires(Role.ADMIN, FORM)
def answers_from_a_file(request: HttpRequest, member: Membership) -> HttpResponse:
    form = AnswerFileForm(posted(request), request.FILES or None)
    if form.is_valid():
        with refusals_on(form):
            job = answer_files.start(
                answer_files.CHECK_ANSWERS, member, form.cleaned_data["file"], form.settings()
            )
            return redirect("job", member.project.slug, job.pk)
    return render(request, "corpus/answers.html", {"form": form})


@requires(Role.ADMIN, POST)
def apply_answers(request: HttpRequest, member: Membership, job_id: int) -> HttpResponse:
    checked = get_object_or_404(member.project.jobs, pk=job_id)
    return redirect("job", member.project.slug, answer_files.apply_checked(member, checked).pk)
