"""Correcting a reference answer or a grade, with all that follows from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import browsing, grading
from annotation.models import Annotation, Problem, Project, Solution, bulk
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Grade

Source = Solution.GradeSource


def ungrade(solutions: QuerySet[Solution], *sources: Source) -> None:
    """Take back the grades that came from `sources`, so that the grader gives them again."""
    solutions.filter(grade_source__in=sources).update(grade=Grade.UNDECIDED, grade_source=Source.PENDING)


@transaction.atomic
def set_answer(problem: Problem, answer: str) -> None:
    """What the grader or an admin decided by the old answer is graded again. Imported outcomes stay."""
    if answer == problem.answer:
        return
    projects.lock(problem.project)
    problem.answer = answer
    problem.save(update_fields=["answer"])
    ungrade(problem.solutions.all(), Source.GRADER, Source.ADMIN)
    Annotation.objects.filter(solution__problem=problem, method=AutolabelMethod.ROLLOUTS).update(
        superseded=True
    )
    grading.grade_later(problem.project)


@transaction.atomic
def set_grade(solution: Solution, grade: Grade) -> int:
    """Grade every solution to the problem that gives the same answer, and return how many that is."""
    projects.lock(solution.project)
    same = Q(pk=solution.original_id) | Q(duplicate_of=solution.original_id)
    if solution.given_answer:
        same |= Q(given_answer=solution.given_answer)
    changed = (
        solution.problem.solutions.published().filter(same).update(grade=grade, grade_source=Source.ADMIN)
    )
    grading.withdraw_right_answers(solution.project)
    return changed


def grader_switched(project: Project) -> None:
    if project.grades_answers:
        grading.grade_later(project)
    else:
        ungrade(Solution.objects.filter(project=project), Source.GRADER)


class ReportedOutcome(NamedTuple):
    """An outcome for the solution with this number, or else for all that have the user's own `id`."""

    number: int | None
    id: int | str | None
    correct: bool | None


@transaction.atomic
def set_outcomes(project: Project, outcomes: Sequence[ReportedOutcome]) -> int:
    """Store outcomes from elsewhere, such as unit tests, and return how many solutions they were for."""
    projects.lock(project)
    numbers = {"ids": [str(outcome.number) for outcome in outcomes if outcome.number is not None]}
    own_ids = {"own_ids": [str(outcome.id) for outcome in outcomes if outcome.id is not None]}
    named: dict[tuple[bool, str], list[Solution]] = defaultdict(list)
    for by_number, filters in ((True, numbers), (False, own_ids)):
        for solution in (
            browsing.solutions(project, filters).only("external_id") if any(filters.values()) else ()
        ):
            named[by_number, str(solution.pk if by_number else solution.external_id)].append(solution)
    changed = {}
    for number, own_id, correct in outcomes:
        if not (found := named[number is not None, str(own_id if number is None else number)]):
            raise Refusal(
                f"No solution has the {f'id {own_id!r:.80}' if number is None else f'number {number}'}."
            )
        for solution in found:
            solution.grade = {True: Grade.CORRECT, False: Grade.WRONG, None: Grade.UNDECIDED}[correct]
            solution.grade_source = Source.PENDING if correct is None else Source.IMPORTED
            changed[solution.pk] = solution
    bulk.update(list(changed.values()), "grade", "grade_source")
    grading.withdraw_right_answers(project)
    if any(outcome.correct is None for outcome in outcomes):
        grading.grade_later(project)
    return len(changed)
