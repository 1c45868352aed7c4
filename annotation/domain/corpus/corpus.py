"""Stored problems and solutions: which are still free to change, and moving problems between splits."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import BigIntegerField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.domain.core import projects
from annotation.domain.jobs import job_queue
from annotation.models import (
    Annotation,
    Gold,
    Job,
    Problem,
    Project,
    Slot,
    Solution,
    Task,
)
from rewardmodel.core.records import Split
from rewardmodel.core.validation import digest
from rewardmodel.text.answers import final_answer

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
        job_queue.enqueue(project, Job.Kind.GRADE, Job.Lane.DATA, {}, None)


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


@transaction.atomic
def move_problems(project: Project, problems: QuerySet[Problem], split: Split) -> tuple[int, int]:
    """How many moved, and how many had to stay because a model has been trained on them."""
    projects.lock(project)
    wanted = Problem.objects.of(project).filter(pk__in=problems.values("pk")).exclude(split=split)
    stuck = wanted.filter(trained_on=True).count()
    movable = wanted.filter(trained_on=False)
    if split is not Split.TRAIN:
        # Held-out labels must come from uniform picks, not from what a model found convincing.
        withdraw_slots(Q(task__problem__in=movable, batch__selector__isnull=False))
    return movable.update(split=split), stuck


def withdraw_slots(which: Q) -> None:
    """For good: reopening their batch does not bring them back."""
    unfilled = Slot.objects.filter(which, state__in=[Slot.State.OPEN, Slot.State.CLOSED])
    unfilled.update(state=Slot.State.WITHDRAWN)
