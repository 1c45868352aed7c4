"""A project's stored solutions: those that generators sampled, and the paths that labelers chose."""

from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from annotation.domain.corpus import duplicates, grading
from annotation.models import (
    Problem,
    Project,
    Solution,
)
from rewardmodel.core.validation import digest
from rewardmodel.text.answers import final_answer

PHASE_1_GENERATOR = "phase 1"


def samples(project: Project) -> QuerySet[Solution]:
    """What generators wrote for problems that are still in use, as against paths that labelers chose."""
    return Solution.objects.of(project).filter(problem__retired=False).exclude(generator=PHASE_1_GENERATOR)


def set_steps(solution: Solution, steps: Sequence[str]) -> None:
    solution.steps, solution.step_count, solution.steps_digest = list(steps), len(steps), digest(steps)


def lock_steps(ids: Iterable[int | None]) -> dict[int, str]:
    """Lock these solutions, and return each one's `steps_digest`.

    One may have been split again while a model read it, and must not get what was made for its old steps.
    """
    rows = Solution.objects.filter(pk__in=list(ids)).select_for_update(no_key=True)
    return dict(rows.values_list("pk", "steps_digest"))


def solution_for_path(project: Project, problem: Problem, steps: Sequence[str]) -> Solution:
    """The solution that a phase-1 label walked, made now if nobody sampled exactly that."""
    answer = final_answer("\n\n".join(steps), project.answer_marker) or ""
    solution = Solution(project=project, problem=problem, generator=PHASE_1_GENERATOR, given_answer=answer)
    set_steps(solution, steps)
    if existing := duplicates.stored_original(solution):
        return existing
    solution.save()
    if answer and problem.answer:
        grading.grade_later(project)
    return solution
