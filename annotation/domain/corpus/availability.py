"""Which solutions can be labelled, and which of them are still free to pick or to change."""

from typing import Any

from django.db import transaction
from django.db.models import BigIntegerField, Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.domain.corpus import annotations, corpus
from annotation.models import (
    Annotation,
    Gold,
    Project,
    Slot,
    Solution,
    Task,
)
from rewardmodel.core.records import Grade, Split
from rewardmodel.selection.picks import Reason

# A model can read it: it has steps, and its generator did not run out of tokens.
COMPLETE = Q(step_count__gt=0, truncated=False)
# A person or a model may be asked to label it.
LABELABLE = COMPLETE & Q(duplicate_of=None, problem__retired=False)


def labelable(project: Project) -> QuerySet[Solution]:
    return Solution.objects.of(project).filter(LABELABLE)


def untouched(solutions: QuerySet[Solution], machines_too: bool = False) -> QuerySet[Solution]:
    """Keep the solutions that, like all their duplicates, were never labelled, batched or made gold.

    A machine's label leaves a solution open to people, unless `machines_too`.
    """
    labels = Annotation.objects.published()
    if not machines_too:
        labels = labels.exclude(source=Annotation.Source.MODEL)
    return _without(solutions, labels, Task.objects.all(), Gold.objects.all())


def unlabelled(project: Project, solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    """Keep the solutions that are `untouched`, but for returned tasks and excluded labelers' labels."""
    tasks = Task.objects.filter(returned=None)
    if not project.members.filter(labels_excluded=True).exists():
        by_people = Annotation.objects.published().exclude(source=Annotation.Source.MODEL)
        return _without(solutions, by_people, tasks, Gold.objects.all())
    void = annotations.current(project).filter(annotations.BY_EXCLUDED, slot__isnull=False)
    slots_that_count = Slot.objects.filter(task=OuterRef("pk")).exclude(pk__in=void.values("slot"))
    # A late label is no reason to keep a solution out. The one that filled its slot may be.
    labels = Annotation.objects.of(project).exclude(source=Annotation.Source.MODEL)
    labels = labels.exclude(counted=False, origin=None)
    # The path that an excluded labeler chose in phase 1 is their work too.
    solutions = solutions.exclude(generator=corpus.PHASE_1_GENERATOR, origin=None)
    tasks = tasks.filter(Exists(slots_that_count))
    return _without(solutions, labels.exclude(annotations.BY_EXCLUDED), tasks, Gold.objects.all())


def _without(solutions: QuerySet[Solution], *tables: QuerySet[Any]) -> QuerySet[Solution]:
    original = Coalesce(OuterRef("duplicate_of"), OuterRef("pk"), output_field=BigIntegerField())
    return solutions.filter(*(~Exists(rows.filter(solution=original)) for rows in tables))


def set_slot_state(slots: QuerySet[Slot], state: Slot.State) -> None:
    """Give a state to those of `slots` that are neither filled nor withdrawn.

    One UPDATE would lock its rows in any order, and could deadlock with a submit, which locks a task's slots
    in the order of their ids. So they are locked in that order first.
    """
    unfilled = slots.filter(state__in=[Slot.State.OPEN, Slot.State.CLOSED])
    locked = unfilled.order_by("pk").select_for_update(no_key=True, of=["self"])
    with transaction.atomic():
        Slot.objects.filter(pk__in=locked.values("pk")).update(state=state)


def withdraw_slots(which: Q) -> None:
    """Withdraw slots for good, so that reopening their batch does not bring them back."""
    set_slot_state(Slot.objects.filter(which), Slot.State.WITHDRAWN)


def restore_slots(which: Q) -> None:
    """Bring back withdrawn slots of a model's picks, unless any cause to withdraw them still holds."""
    slots = Slot.objects.filter(
        which,
        state=Slot.State.WITHDRAWN,
        task__returned=None,
        task__solution__gold=None,
        task__problem__retired=False,
        task__problem__split=Split.TRAIN,
    ).exclude(task__reason=Reason.CONVINCING_WRONG, task__solution__grade=Grade.CORRECT)
    slots.filter(batch__closed=True).update(state=Slot.State.CLOSED)
    slots.filter(batch__closed=False).update(state=Slot.State.OPEN)
