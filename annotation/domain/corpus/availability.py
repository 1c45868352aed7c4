"""Which solutions can be labelled, and which of them are still free to pick or to change."""

from django.db.models import BigIntegerField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.models import (
    Annotation,
    Gold,
    Project,
    Slot,
    Solution,
    Task,
)

# A model can read it: it has steps, and its generator did not run out of tokens.
COMPLETE = Q(step_count__gt=0, truncated=False)
# A person or a model may be asked to label it.
LABELABLE = COMPLETE & Q(duplicate_of=None, problem__retired=False)


def labelable(project: Project) -> QuerySet[Solution]:
    return Solution.objects.of(project).filter(LABELABLE)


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


def withdraw_slots(which: Q) -> None:
    """For good: reopening their batch does not bring them back."""
    unfilled = Slot.objects.filter(which, state__in=[Slot.State.OPEN, Slot.State.CLOSED])
    unfilled.update(state=Slot.State.WITHDRAWN)
