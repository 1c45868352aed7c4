"""Train, validation and test splits. A split belongs to a problem, so that none of its solutions leaks."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability, groups
from annotation.domain.jobs.job_queue import Attempt
from annotation.models import Problem, Project
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Split
from rewardmodel.selection.picks import MODEL_REASONS

CHUNK = 5000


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
    """Move problems to a split, each with the rest of its group.

    None leaves train once trained on, and none enters test once tuned on. Neither does its group.
    """
    projects.lock(project)
    elsewhere = Problem.objects.of(project).exclude(split=split)
    pins = {row[0]: row[1:] for row in elsewhere.values_list("pk", "trained_on", "tuned_on")}
    together = {pk: linked.problems for linked in groups.linked(project) for pk in linked.problems}
    wanted = set(problems.values_list("pk", flat=True))
    movable: list[int] = []
    trained_on = tuned_on = 0
    while wanted:
        first = wanted.pop()
        group = together.get(first, {first})
        wanted -= group
        members = [pk for pk in group if pk in pins]
        if any(pins[pk][0] for pk in members):
            trained_on += len(members)
        elif split is Split.TEST and any(pins[pk][1] for pk in members):
            tuned_on += len(members)
        else:
            movable += members
    set_split(movable, split)
    return Move(len(movable), trained_on, tuned_on)


def set_split(problem_ids: Sequence[int], split: Split) -> None:
    """The caller holds the project's lock, and has checked that the problems may move."""
    for chunk in batched(problem_ids, CHUNK):
        if split is not Split.TRAIN:
            # Held-out labels must come from uniform picks, not from what a model found convincing.
            availability.withdraw_slots(Q(task__problem__in=chunk, task__reason__in=MODEL_REASONS))
        Problem.objects.filter(pk__in=chunk).update(split=split)


def pin(attempt: Attempt, problems: QuerySet[Problem]) -> None:
    """Mark train problems as trained on, and validation problems as tuned on.

    A job does this before it reads them, so that none is moved to test and then used all the same.
    """
    with attempt.writing():
        projects.lock(attempt.job.project)
        problems.filter(split=Split.TRAIN, trained_on=False).update(trained_on=True)
        problems.filter(split=Split.VALIDATION, tuned_on=False).update(tuned_on=True)
