"""Changes to stored problems and solutions: grading, splitting again, moving between splits."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.domain import jobs, projects
from annotation.domain.jobs import Attempt
from annotation.models import (
    Annotation,
    Gold,
    Job,
    ModelVersion,
    Problem,
    Project,
    Score,
    Slot,
    Solution,
    Task,
)
from annotation.models.fields import in_chunks
from rewardmodel.answers import final_answer
from rewardmodel.grading import Grader
from rewardmodel.records import Grade, Split
from rewardmodel.selection import Reason
from rewardmodel.validation import MAX_STEPS, digest

PHASE_1_GENERATOR = "phase 1"


def dealt_split(problem_digest: str) -> Split:
    """80, 10 and 10 in a hundred, the same for a problem in every project."""
    place = int(problem_digest, 16) % 100
    return Split.TRAIN if place < 80 else Split.VALIDATION if place < 90 else Split.TEST


def samples(project: Project) -> QuerySet[Solution]:
    """What generators wrote for problems that are still in use, as against paths that labelers chose."""
    return Solution.objects.of(project).filter(problem__retired=False).exclude(generator=PHASE_1_GENERATOR)


def set_steps(solution: Solution, steps: Sequence[str]) -> None:
    solution.steps, solution.step_count, solution.steps_digest = list(steps), len(steps), digest(steps)


def original(project: Project, problem: Problem, steps_digest: str) -> Solution | None:
    whole = Solution.objects.of(project).filter(problem=problem, truncated=False)
    return whole.filter(steps_digest=steps_digest, duplicate_of=None).first()


def solution_for_path(project: Project, problem: Problem, steps: Sequence[str]) -> Solution:
    """The solution that a phase-1 label walked, made now if nobody sampled exactly that."""
    if existing := original(project, problem, digest(steps)):
        return existing
    answer = final_answer("\n\n".join(steps)) or ""
    solution = Solution(project=project, problem=problem, generator=PHASE_1_GENERATOR, given_answer=answer)
    set_steps(solution, steps)
    solution.save()
    if answer and problem.answer:
        grade_later(project)
    return solution


def grade_later(project: Project) -> None:
    if not project.jobs.filter(kind=Job.Kind.GRADE, state=Job.State.QUEUED).exists():
        jobs.enqueue(project, Job.Kind.GRADE, Job.Lane.DATA, {}, None)


def grade(solutions: Sequence[Solution], grader: Grader) -> None:
    """Set the grades of those that wait for one, without saving them."""
    if solutions and not solutions[0].project.grades_answers:
        return
    waiting = [s for s in solutions if s.grade_source == Solution.GradeSource.PENDING and s.problem.answer]
    rulings = Solution.objects.filter(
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


def grade_pending(attempt: Attempt) -> dict[str, Any]:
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
            done += len(chunk)
    if done:
        withdraw_right_answers(attempt.job.project)
    return {"graded": done}


def untouched(solutions: QuerySet[Solution], machines_too: bool = False) -> QuerySet[Solution]:
    """Those that were never labelled, put in a batch or made gold, nor any sample identical to them.

    A machine's label leaves a solution open to people, unless `machines_too`.
    """
    labels = (
        Annotation.objects.all()
        if machines_too
        else Annotation.objects.exclude(source=Annotation.Source.MODEL)
    )
    for rows in (labels, Task.objects.all(), Gold.objects.all()):
        solutions = solutions.filter(
            ~Exists(
                rows.filter(
                    solution=Coalesce(
                        OuterRef("duplicate_of"), OuterRef("pk"), output_field=BigIntegerField()
                    )
                )
            )
        )
    return solutions


def splittable(project: Project) -> QuerySet[Solution]:
    scored = Score.objects.filter(solution=OuterRef("pk"), model__origin=ModelVersion.Origin.IMPORTED)
    from_text = Solution.objects.of(project).exclude(completion_digest="")
    return untouched(from_text, machines_too=True).exclude(Exists(scored.exclude(step_scores=None)))


def resplit(attempt: Attempt) -> dict[str, Any]:
    """Split untouched completions with the project's present splitter."""
    project = attempt.job.project
    splitter = project.splitter
    done, changed, total = 0, 0, splittable(project).count()
    for chunk in in_chunks(splittable(project).order_by("problem", "pk"), 200):
        attempt.advance("Splitting", done, total)
        done += len(chunk)
        splits = {solution.pk: splitter.split(solution.completion) for solution in chunk}
        with attempt.writing():
            # A batch may have taken some of them since they were read.
            projects.lock(project)
            solutions = [
                solution
                for solution in splittable(project).filter(pk__in=splits)
                if splits[solution.pk].steps != solution.steps and len(splits[solution.pk].steps) <= MAX_STEPS
            ]
            for solution in solutions:
                solution.thinking = splits[solution.pk].thinking
                set_steps(solution, splits[solution.pk].steps)
            Solution.objects.bulk_update(solutions, ["thinking", "steps", "step_count", "steps_digest"])
            Score.objects.filter(solution__in=solutions).exclude(step_scores=None).delete()
            _link_duplicates({solution.problem_id for solution in solutions})
        changed += len(solutions)
    attempt.log(f"{changed:,} of {total:,} unlabelled solutions have new steps.")
    return {"changed": changed}


def _link_duplicates(problem_ids: set[int]) -> None:
    solutions = Solution.objects.filter(problem__in=problem_ids).only(
        "problem", "steps_digest", "duplicate_of"
    )
    free = set(untouched(solutions, machines_too=True).values_list("pk", flat=True))
    originals: dict[tuple[int, str], int] = {}
    # One that has tasks or labels stays the original.
    ordered = sorted(solutions, key=lambda s: (s.pk in free, s.duplicate_of_id is not None, s.pk))
    for solution in ordered:
        original = originals.setdefault((solution.problem_id, solution.steps_digest), solution.pk)
        solution.duplicate_of_id = None if original == solution.pk else original
    Solution.objects.bulk_update([s for s in ordered if s.pk in free], ["duplicate_of"])


@transaction.atomic
def move_problems(project: Project, problems: QuerySet[Problem], split: Split) -> tuple[int, int]:
    """How many moved, and how many had to stay because a model has been trained on them."""
    projects.lock(project)
    wanted = Problem.objects.of(project).filter(pk__in=problems.values("pk")).exclude(split=split)
    stuck = wanted.filter(trained_on=True).count()
    movable = wanted.filter(trained_on=False)
    if split is not Split.TRAIN:
        # Held-out labels must come from uniform picks, not from what a model found convincing.
        close_slots(Q(task__problem__in=movable, batch__selector__isnull=False))
    return movable.update(split=split), stuck


def withdraw_right_answers(project: Project) -> None:
    """Tasks that were picked for a wrong answer that has turned out right are not worth a labeler's time."""
    close_slots(Q(project=project, task__reason=Reason.CONVINCING_WRONG, task__solution__grade=Grade.CORRECT))


def close_slots(which: Q) -> None:
    Slot.objects.filter(which, state=Slot.State.OPEN).update(state=Slot.State.CLOSED)
