"""Train, validation and test splits. A split belongs to a problem, so that none of its solutions leaks."""

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability
from annotation.models import (
    Problem,
    Project,
)
from rewardmodel.core.records import Split


def hash_split(problem_digest: str) -> Split:
    """An 80/10/10 split by the hash of a problem's text, so that it is the same in every project."""
    place = int(problem_digest, 16) % 100
    return Split.TRAIN if place < 80 else Split.VALIDATION if place < 90 else Split.TEST


@transaction.atomic
def move_problems(project: Project, problems: QuerySet[Problem], split: Split) -> tuple[int, int]:
    """How many moved, and how many had to stay because a model has been trained on them."""
    projects.lock(project)
    wanted = Problem.objects.of(project).filter(pk__in=problems.values("pk")).exclude(split=split)
    stuck = wanted.filter(trained_on=True).count()
    movable = wanted.filter(trained_on=False)
    if split is not Split.TRAIN:
        # Held-out labels must come from uniform picks, not from what a model found convincing.
        availability.withdraw_slots(Q(task__problem__in=movable, batch__selector__isnull=False))
    return movable.update(split=split), stuck
