"""Moving problems to another split in a way that can be looked at first, and taken back afterwards."""

from collections import Counter
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import availability, splits
from annotation.models import MovedProblem, Problem, Project, Slot, SplitMove, User, bulk
from rewardmodel.core.records import Split
from rewardmodel.selection.picks import MODEL_REASONS


class Outcome(NamedTuple):
    """What a move comes to.

    Attributes:
        moved: How many problems come from each split.
        unasked: How many of those were not asked for, but must share a split with one that was.
        withdrawn: The tasks that a model had picked, which leave their batches.
    """

    moved: dict[str, int]
    unasked: int
    trained_on: int
    tuned_on: int
    withdrawn: int

    @property
    def total(self) -> int:
        return sum(self.moved.values())


def _move(project: Project, problems: QuerySet[Problem], to: Split) -> tuple[dict[int, str], Outcome]:
    """Also return the split that each moved problem was in."""
    projects.lock(project)
    elsewhere = Problem.objects.of(project).exclude(split=to).values_list("pk", "split")
    withdrawn = project.slots.filter(state=Slot.State.WITHDRAWN).values("task").distinct()
    asked, before, tasks = set(problems.values_list("pk", flat=True)), set(elsewhere.all()), withdrawn.count()
    held = splits.move_problems(project, problems, to)
    moved = dict(sorted(before - set(elsewhere.all())))
    counts = dict(Counter(moved.values()))
    return moved, Outcome(
        counts, len(moved.keys() - asked), held.trained_on, held.tuned_on, withdrawn.count() - tasks
    )


@transaction.atomic
def preview(project: Project, problems: QuerySet[Problem], to: Split) -> Outcome:
    """The move itself, rolled back, so that what is shown cannot differ from what is done."""
    _, outcome = _move(project, problems, to)
    transaction.set_rollback(True)
    return outcome


@transaction.atomic
def move(project: Project, problems: QuerySet[Problem], to: Split, by: User | None) -> Outcome:
    moved, outcome = _move(project, problems, to)
    if moved:
        made = SplitMove.objects.create(project=project, to=to)
        bulk.insert(
            [bulk.unsaved(MovedProblem, move_id=made.pk, problem_id=pk, before=s) for pk, s in moved.items()]
        )
        sources = ", ".join(f"{count:,} from {split}" for split, count in outcome.moved.items())
        audit.record(project, by, audit.Kind.SPLIT, f"Moved problems to {to}: {sources}.")
    return outcome


def _still_there(made: SplitMove) -> QuerySet[MovedProblem]:
    return made.problems.filter(problem__in=Problem.objects.of(made.project).filter(split=made.to))


def would_return(made: SplitMove) -> dict[str, int]:
    """How many problems would go back to each split. One that has been moved again stays."""
    return dict(Counter(_still_there(made).values_list("before", flat=True)))


def why_final(made: SplitMove) -> str | None:
    moved = _still_there(made)
    if count := moved.filter(problem__trained_on=True).count():
        return f"A model has trained on {count:,} of them."
    if count := moved.filter(problem__tuned_on=True, before=Split.TEST).count():
        return f"A model was tuned on {count:,} of them, which cannot be test problems again."
    return None if moved.exists() else "They have all been moved again, or are gone."


@transaction.atomic
def take_back(made: SplitMove, by: User | None) -> int:
    """Return the problems to their splits, and the tasks that the move withdrew to their batches."""
    project = made.project
    projects.lock(project)
    if reason := why_final(made):
        raise Conflict(f"This move cannot be taken back. {reason}")
    counts = would_return(made)
    for split in counts:
        problems = Problem.objects.filter(pk__in=made.problems.filter(before=split).values("problem"))
        _, outcome = _move(project, problems.filter(split=made.to), Split(split))
        if outcome.trained_on or outcome.tuned_on:
            raise Conflict(
                "This move cannot be taken back, as a model has used other problems of their groups."
            )
    availability.restore_slots(
        Q(task__problem__in=made.problems.values("problem"), task__reason__in=MODEL_REASONS)
    )
    targets = ", ".join(f"{count:,} to {split}" for split, count in counts.items())
    audit.record(
        project, by, audit.Kind.SPLIT, f"Took back a move to {made.to}. Problems returned: {targets}."
    )
    made.delete()
    return sum(counts.values())
