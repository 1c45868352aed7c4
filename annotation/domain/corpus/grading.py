"""Giving stored solutions their grades."""

from collections.abc import Sequence

from django.db.models import Q

from annotation.domain.core import projects
from annotation.domain.corpus import availability
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, NoParameters, Result
from annotation.models import (
    Job,
    Project,
    Solution,
)
from annotation.models.chunks import in_chunks
from rewardmodel.core.records import Grade
from rewardmodel.grading import Grader
from rewardmodel.selection.picks import Reason

# The grader, an import or an admin has judged the answer, even if the grade is undecided.
GRADED = ~Q(grade_source=Solution.GradeSource.PENDING)


def grade(solutions: Sequence[Solution], grader: Grader) -> None:
    """Set the grades of those that wait for one, without saving them."""
    if solutions and not solutions[0].project.grades_answers:
        return
    waiting = [s for s in solutions if s.grade_source == Solution.GradeSource.PENDING and s.problem.answer]
    rulings = Solution.objects.published().filter(
        problem__in={s.problem_id for s in waiting}, grade_source=Solution.GradeSource.ADMIN
    )
    ruled = {
        row[:2]: row[2]
        for row in rulings.exclude(given_answer="").values_list("problem", "given_answer", "grade")
    }
    grades = grader.grade([(s.given_answer or None, s.problem.answer) for s in waiting])
    for solution, given in zip(waiting, grades, strict=True):
        ruling = ruled.get((solution.problem_id, solution.given_answer))
        solution.grade = ruling or given
        solution.grade_source = Solution.GradeSource.ADMIN if ruling else Solution.GradeSource.GRADER


def grade_pending(attempt: Attempt) -> int:
    """Grade solutions that were written here, or whose problem has only now got its answer."""
    pending = Solution.objects.of(attempt.job.project).filter(grade_source=Solution.GradeSource.PENDING)
    pending = (
        pending.filter(project__grades_answers=True).exclude(problem__answer="").select_related("problem")
    )
    done, total = 0, pending.count()
    with Grader() as grader:
        for chunk in in_chunks(pending):
            attempt.advance("Grading", done, total)
            grade(chunk, grader)
            with attempt.writing():
                # An admin may have corrected one of them, or its problem's answer, in the meantime.
                projects.lock(attempt.job.project)
                still = set(pending.filter(pk__in=[s.pk for s in chunk]).values_list("pk", "problem__answer"))
                fresh = [solution for solution in chunk if (solution.pk, solution.problem.answer) in still]
                Solution.objects.bulk_update(fresh, ["grade", "grade_source"])
                withdraw_right_answers(attempt.job.project)
            done += len(chunk)
    return done


def _grade_job(attempt: Attempt, _: NoParameters) -> Result:
    if graded := grade_pending(attempt):
        attempt.log(f"Solutions graded: {graded:,}.")
    else:
        attempt.nothing_to_do("No solution with a reference answer was waiting for a grade.")
    return {"graded": graded}


def withdraw_right_answers(project: Project) -> None:
    """Tasks that were picked for a wrong answer that has turned out right are not worth a labeler's time."""
    picked_as_wrong = Q(project=project, task__reason=Reason.CONVINCING_WRONG)
    availability.withdraw_slots(picked_as_wrong & Q(task__solution__grade=Grade.CORRECT))


GRADE = JobType(
    "grade",
    "Grade answers",
    NoParameters,
    _grade_job,
    Job.Lane.DATA,
    kept="The grades that were given so far are kept.",
    links=(Link("Browse the solutions", "solutions", when="graded"),),
)


def grade_later(project: Project) -> None:
    if not project.jobs.filter(kind=GRADE.name, state=Job.State.QUEUED).exists():
        GRADE.enqueue(project, NoParameters())
