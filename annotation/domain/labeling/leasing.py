"""Handing tasks to labelers, so that no two hold the same slot.

A hidden gold task holds the slot of the real task that it stands in for, and gives it back unfilled. So it
expires, and goes with a closed batch, exactly as a real one does.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import Exists, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.corpus import annotations
from annotation.domain.labeling import gold_tasks, instructions, standing
from annotation.models import Batch, Lease, Membership, Slot, Task, prepared
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import validated
from rewardmodel.labels.submissions import Submission

# A held task may be skipped long before its lease expires, so it is worth asking again soon.
MAX_RETRY_AFTER = 10


class Why(StrEnum):
    EMPTY = "There is nothing to label right now."
    HELD = "The remaining tasks are held by other labelers."
    PAUSED = "Your labeling is paused until an admin has looked at your recent work."
    ARCHIVED = "This project is archived, so it hands out no tasks."
    FAILED_SCREENING = "You did not pass the screening for this project."


@dataclass(frozen=True)
class NoTask:
    why: Why
    retry_after: int | None = None

    @property
    def barred(self) -> bool:
        return self.why in (Why.PAUSED, Why.FAILED_SCREENING)


class Draft(Submission):
    saved_at: int = 0
    """The browser's clock, by which it tells its own copy from this one."""


def lock_member(member: Membership) -> None:
    """One labeler's requests take turns, and always lock this row first, so that they cannot deadlock."""
    [now] = prepared.every(
        lambda pk: (
            Membership.objects.select_for_update(no_key=True)
            .filter(pk=pk)
            .values("active", "role", "paused", "paused_by_gold", "screening", "resumed_at", "gold_countdown")
        ),
        member.pk,
    )
    vars(member).update(now)
    if not member.active:
        raise NotFound("You are no longer a member of this project.")


def lock_lease(lease: Lease) -> None:
    lock_member(lease.member)
    now = prepared.first(
        lambda pk: Lease.objects.filter(pk=pk).values(
            "state", "fingerprint", "draft", "slot_id", "fresh_paths", "requests", "task__solution"
        ),
        lease.pk,
    )
    # While this waited, undoing an import may have deleted the task, or moved it to a duplicate solution.
    if now is None:
        raise NotFound("This task is gone, as an admin has undone the import that it came from.")
    vars(lease).update(now)
    if vars(lease).pop("task__solution") != lease.task.solution_id:
        lease.task = Task.objects.get(pk=lease.task_id)


@transaction.atomic
def take(member: Membership, keep_lost: bool = False) -> Lease | NoTask:
    """The member's task in hand, or else the next one that is free for them.

    A task in hand that has lost its slot is dropped, unless the server has a draft of it. A browser may hold
    ratings that the server never saw, so it asks with `keep_lost`, and gets the lease back with `lost` set.
    If it then finds no ratings, it asks again without.
    """
    lock_member(member)
    if lease := _resume(member, keep_lost):
        return lease
    if member.project.archived_at:
        return NoTask(Why.ARCHIVED)
    if screening_task := standing.next_screening_task(member):
        return _lease(member, screening_task, None)
    if member.paused:
        return NoTask(Why.PAUSED)
    if standing.failed_screening(member):
        return NoTask(Why.FAILED_SCREENING)

    now = timezone.now()
    slot = prepared.first(_first_free, member.project_id, member.pk, now)
    if slot is None:
        wanted = _wanted_from(member.project_id, member.pk)
        if not wanted.exists():
            return NoTask(Why.EMPTY)
        soonest = wanted.aggregate(until=Min("held_until"))["until"] or now
        return NoTask(Why.HELD, max(1, min(MAX_RETRY_AFTER, math.ceil((soonest - now).total_seconds()))))
    [task] = prepared.every(
        lambda pk: Task.objects.select_related("batch", "problem", "solution").filter(pk=pk), slot.task_id
    )
    if task.batch and gold_tasks.count_down(member):
        # Earlier gold is judged only now, as a pause right after an answer would give that task away.
        standing.judge_gold(member)
        if member.paused:
            return NoTask(Why.PAUSED)
        is_conversation = task.solution.messages is not None
        task = gold_tasks.hidden_task(member, task.batch, task.shows_suggestion, is_conversation) or task
    slot.holder, slot.held_until = member, now + _duration(member)
    prepared.save(slot, "holder", "held_until")
    return _lease(member, task, slot)


def _first_free(project: int, member: int, now: datetime) -> QuerySet[Slot]:
    free = _wanted_from(project, member).filter(Q(held_until=None) | Q(held_until__lte=now)).order_by("pk")
    # Without the lock, two requests on PostgreSQL would both see the first slot as free.
    return free.select_for_update(skip_locked=True, no_key=True, of=["self"])[:1]


def _wanted_from(project: int, member: int) -> QuerySet[Slot]:
    """Open slots, held or not, that this member could fill."""
    done = Lease.objects.filter(
        task=OuterRef("task"), member=member, state__in=[Lease.State.SUBMITTED, Lease.State.SKIPPED]
    )
    for_others = Batch.objects.filter(project=project, assignees__isnull=False).exclude(assignees=member)
    slots = Slot.objects.filter(~Exists(done), project=project, state=Slot.State.OPEN)
    reported = annotations.reported_problems(project, member)
    return slots.exclude(batch__in=for_others).exclude(task__problem__in=reported)


def _duration(member: Membership) -> timedelta:
    return timedelta(minutes=member.project.lease_minutes)


def _renew(lease: Lease) -> bool:
    """Extend the hold, expired or not, unless the slot has gone to someone else."""
    until = timezone.now() + _duration(lease.member)
    return lease.slot_id is None or bool(prepared.update(_hold, lease.slot_id, lease.member_id, until))


def _hold(slot: int, member: int, until: datetime) -> tuple[QuerySet[Slot], dict[str, datetime]]:
    return Slot.objects.filter(pk=slot, holder=member, state=Slot.State.OPEN), {"held_until": until}


def _resume(member: Membership, keep_lost: bool) -> Lease | None:
    lease = prepared.first(lambda pk: Lease.objects.filter(member=pk, state=Lease.State.ACTIVE), member.pk)
    if lease is None:
        return None
    lease.member = member
    lease.lost = not _renew(lease)
    # Work that was begun is handed back even if its slot is gone: the label will be kept.
    if not lease.lost or keep_lost or (lease.draft and lease.draft["steps"]):
        return lease
    end(lease, Lease.State.LAPSED)
    return None


def _lease(member: Membership, task: Task, slot: Slot | None) -> Lease:
    fields = {
        "member": member,
        "task": task,
        "slot": slot,
        "state": Lease.State.ACTIVE,
        "instructions_version": instructions.version(member.project),
    }
    # A task that lapsed in this member's hands can come back to them.
    earlier = prepared.first(lambda m, t: Lease.objects.filter(member=m, task=t), member.pk, task.pk)
    lease = earlier or Lease()
    for name, value in fields.items():
        setattr(lease, name, value)
    if earlier:
        lease.save()
    else:
        prepared.insert(lease)
    return lease


def end(lease: Lease, state: Lease.State) -> None:
    """Take the task out of the labeler's hands, and free any slot that they still hold."""
    was_in_hand, lease.state = lease.state == Lease.State.ACTIVE, state
    prepared.save(lease, "state", "draft", "fingerprint")
    submitted, is_gold = state == Lease.State.SUBMITTED, lease.task.gold_id is not None
    if was_in_hand and lease.slot_id and (is_gold or not submitted):
        held = Slot.objects.filter(pk=lease.slot_id, holder=lease.member_id, state=Slot.State.OPEN)
        held.update(holder=None, held_until=None)
    if is_gold and not submitted:
        gold_tasks.ask_again_soon(lease.member)


def release(member: Membership) -> None:
    for lease in member.leases.filter(state=Lease.State.ACTIVE):
        end(lease, Lease.State.LAPSED)


@transaction.atomic
def save_draft(lease: Lease, data: Any) -> None:
    draft = validated(Draft, data)
    lock_lease(lease)
    if lease.state == Lease.State.SUBMITTED:
        raise Conflict("This task was already submitted, perhaps in another tab.")
    # Saves can overtake each other on the way.
    if draft.saved_at >= (lease.draft or {}).get("saved_at", 0):
        lease.draft = draft.model_dump(mode="json")
        prepared.save(lease, "draft")
    _renew(lease)


@transaction.atomic
def skip(lease: Lease) -> None:
    """Give the task back for others. It is not offered to this labeler again."""
    lock_lease(lease)
    if lease.state == Lease.State.SUBMITTED:
        raise Conflict("This task was already submitted, perhaps in another tab.")
    if standing.is_screening(lease.task):
        raise Refusal("Screening questions cannot be skipped.")
    end(lease, Lease.State.SKIPPED)
