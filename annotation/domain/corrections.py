"""Correcting a reference answer or a grade, with all that follows from it."""

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain import corpus, projects
from annotation.models import Annotation, Problem, Project, Solution
from rewardmodel.records import Grade, Way

Source = Solution.GradeSource


def _ungrade(solutions: QuerySet[Solution], *sources: Source) -> None:
    solutions.filter(grade_source__in=sources).update(grade=Grade.UNDECIDED, grade_source=Source.PENDING)


@transaction.atomic
def set_answer(problem: Problem, answer: str) -> None:
    """What the grader or an admin decided by the old answer is graded again. Imported outcomes stay."""
    if answer == problem.answer:
        return
    projects.lock(problem.project)
    problem.answer = answer
    problem.save(update_fields=["answer"])
    _ungrade(problem.solutions.all(), Source.GRADER, Source.ADMIN)
    Annotation.objects.filter(solution__problem=problem, way=Way.ROLLOUTS).update(superseded=True)
    corpus.grade_later(problem.project)


@transaction.atomic
def set_grade(solution: Solution, grade: Grade) -> int:
    """For every solution to the problem that gives the same answer. Returns how many that is."""
    projects.lock(solution.project)
    same = Q(pk=solution.original_id) | Q(duplicate_of=solution.original_id)
    if solution.given_answer:
        same |= Q(given_answer=solution.given_answer)
    changed = solution.problem.solutions.filter(same).update(grade=grade, grade_source=Source.ADMIN)
    corpus.withdraw_right_answers(solution.project)
    return changed


def grader_switched(project: Project) -> None:
    if project.grades_answers:
        corpus.grade_later(project)
    else:
        _ungrade(Solution.objects.filter(project=project), Source.GRADER)
