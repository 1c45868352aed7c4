"""Train, validation and test splits. A split belongs to a problem, so that none of its solutions leaks."""

from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Problem, Project
from rewardmodel.core.records import Split
from rewardmodel.selection.picks import MODEL_REASONS


def hash_split(problem_digest: str) -> Split:
    """An 80/10/10 split by the hash of a problem's text, so that it is the same in every project."""
    place = int(problem_digest, 16) % 100
    return Split.TRAIN if place < 80 else Split.VALIDATION if place < 90 else Split.TEST


class Move(NamedTuple):
    """How many problems moved, and how many had to stay for each reason."""

    moved: int
    trained_on: int
    tuned_on: int


@transaction.atomic
def move_problems(project: Project, problems: QuerySet[Problem], split: Split) -> Move:
    """Move problems to a split. None leaves train once trained on, and none enters test once tuned on."""
    projects.lock(project)
    wanted = Problem.objects.of(project).filter(pk__in=problems.values("pk")).exclude(split=split)
    trained_on, tuned_on = wanted.filter(trained_on=True).count(), 0
    movable = wanted.filter(trained_on=False)
    if split is Split.TEST:
        tuned_on = movable.filter(tuned_on=True).count()
        movable = movable.filter(tuned_on=False)
    if split is not Split.TRAIN:
        # Held-out labels must come from uniform picks, not from what a model found convincing.
        availability.withdraw_slots(Q(task__problem__in=movable, task__reason__in=MODEL_REASONS))
    return Move(movable.update(split=split), trained_on, tuned_on)


def pin(attempt: Attempt, problems: QuerySet[Problem]) -> None:
    """Mark train problems as trained on, and validation problems as tuned on.

    A job does this before it reads them, so that none is moved to test and then used all the same.
    """
    with attempt.writing():
        projects.lock(attempt.job.project)
        problems.filter(split=Split.TRAIN, trained_on=False).update(trained_on=True)
        problems.filter(split=Split.VALIDATION, tuned_on=False).update(tuned_on=True)
