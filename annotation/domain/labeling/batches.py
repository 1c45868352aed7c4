"""Opening and closing batches, and changing who gets their tasks."""

import random
from collections.abc import Collection, Mapping

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import availability, browsing, verdicts
from annotation.domain.labeling import offers, suggestions
from annotation.domain.labeling.batch_settings import DEFAULT_SIZE, BatchPlan
from annotation.models import (
    Batch,
    Lease,
    Membership,
    Project,
    ReturnedTask,
    Role,
    Slot,
    Solution,
    Task,
    User,
    bulk,
)
from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Split
from rewardmodel.selection.picks import Pick, Reason
from rewardmodel.selection.strategies import PROPOSED_STRATEGY

CHUNK = 500


class NothingToPick(Refusal):
    pass


def pool(project: Project, split: Split = Split.TRAIN) -> QuerySet[Solution]:
    """The solutions that a batch may pick without being asked for them."""
    solutions = availability.labelable(project).filter(problem__split=split)
    # Accepted verdicts spare people the train solutions. Validation picks must stay uniform.
    if split is Split.TRAIN and verdicts.acceptance(project):
        solutions = solutions.exclude(pk__in=verdicts.accepted(project).values("solution"))
    return availability.unlabelled(project, solutions)


def draws_evenly(project: Project, plan: BatchPlan) -> bool:
    """Whether no model's score and no judge's verdict narrows what the plan draws on."""
    if plan.within is None:
        return verdicts.acceptance(project) is None
    return plan.audit or not browsing.BY_MODELS.intersection(plan.within)


def eligible(project: Project, plan: BatchPlan) -> QuerySet[Solution]:
    if plan.within is None:
        return pool(project)
    matching = browsing.solutions(project, plan.within)
    wanted = availability.labelable(project).filter(
        Q(pk__in=matching.values("pk")) | Q(pk__in=matching.values("duplicate_of"))
    )
    if not plan.again:
        return availability.unlabelled(project, wanted)
    waiting = Slot.objects.filter(task__solution=OuterRef("pk"), state=Slot.State.OPEN)
    return wanted.filter(~Exists(waiting)).exclude(gold__active=True)


def nothing_left(project: Project, plan: BatchPlan) -> NothingToPick:
    where = "on train problems" if plan.within is None else "that match"
    spared = (
        ", or withdraw the accepted verdicts" if plan.within is None and verdicts.acceptance(project) else ""
    )
    return NothingToPick(f"There are no solutions {where} left to label. Import or sample more{spared}.")


def labelers(project: Project) -> int:
    return project.members.filter(role=Role.LABELER, active=True, paused=False).count()


def labels_spent(project: Project) -> int:
    """Count the labels that were made, and those that open batches still want."""
    return project.slots.filter(state__in=[Slot.State.OPEN, Slot.State.FILLED]).count()


def candidates(batch: Batch, picks: list[Pick]) -> dict[int, offers.Paths]:
    """Find the picks' candidate steps. It reads every sample of their problems, so hold no lock meanwhile."""
    return offers.find_paths(batch, {pick.candidate.solution: pick.candidate.problem for pick in picks})


def store(batch: Batch, plan: BatchPlan, picks: list[Pick], found: Mapping[int, offers.Paths]) -> int:
    """Make tasks of the picks, in a new batch or at the end of an open one, and return how many.

    `found` is what `candidates` returned for them.
    """
    project = batch.project
    projects.lock(project)
    if batch.pk and Batch.objects.filter(pk=batch.pk, closed=True).exists():
        return 0
    if plan.label_budget:
        picks = picks[: max(0, plan.label_budget - labels_spent(project)) // batch.overlap]
    is_new = batch.pk is None
    if is_new:
        if not picks:
            raise NothingToPick("The label budget is spent.")
        batch.generation = (project.batches.aggregate(last=Max("generation"))["last"] or 0) + 1
        batch.save()
        batch.assignees.set(project.members.filter(user__username__in=plan.assignees))
    ranked = batch.tasks.aggregate(last=Max("rank", default=0))["last"]
    task_ids: list[int] = []
    for chunk in batched(enumerate(picks, start=ranked + 1), CHUNK):
        # Another batch may have opened since the picks were made.
        picked = availability.labelable(project).filter(pk__in=[pick.candidate.solution for _, pick in chunk])
        free = picked if plan.again else availability.unlabelled(project, picked)
        digests = dict(free.values_list("pk", "steps_digest"))
        tasks = [
            bulk.unsaved(
                Task,
                batch_id=batch.pk,
                problem_id=pick.candidate.problem,
                solution_id=pick.candidate.solution,
                rank=rank,
                reason=pick.reason,
                score=pick.score,
            )
            for rank, pick in chunk
            if pick.candidate.solution in digests
        ]
        offers.freeze_paths(batch, tasks, found, digests)
        suggestions.freeze(batch, tasks)
        bulk.insert(tasks)
        task_ids += [task.pk for task in tasks]
    _add_slots(batch, task_ids)
    if is_new:
        said = (
            f"Opened {str(batch).lower()} for {_given_to(batch)}. Picks: {len(task_ids):,}, {batch.strategy}."
        )
        audit.record(project, batch.job.created_by if batch.job else None, audit.Kind.BATCH, said)
    return len(task_ids)


def _add_slots(batch: Batch, task_ids: list[int]) -> None:
    """Queue the tasks. A model's picks are shuffled, since their order would tell labelers what it thinks."""
    if batch.selector_id:
        random.Random(f"order:{batch.seed}:{batch.generation}").shuffle(task_ids)
    of = {"project_id": batch.project_id, "batch_id": batch.pk}
    for chunk in batched(task_ids, CHUNK):
        bulk.insert([bulk.unsaved(Slot, task_id=pk, **of) for pk in chunk for _ in range(batch.overlap)])


@transaction.atomic
def set_closed(batch: Batch, closed: bool, by: User | None = None) -> None:
    """Stop handing out a batch's tasks, or go on. Work in hand can still be submitted."""
    projects.lock(batch.project)
    batch.closed = closed
    if Batch.objects.filter(pk=batch.pk).exclude(closed=closed).update(closed=closed):
        said = f"{'Closed' if closed else 'Reopened'} {str(batch).lower()}."
        audit.record(batch.project, by, audit.Kind.BATCH, said)
    availability.set_slot_state(batch.slots.all(), Slot.State.CLOSED if closed else Slot.State.OPEN)


def _given_to(batch: Batch) -> str:
    names = batch.assignees.order_by("user__username").values_list("user__username", flat=True)
    return ", ".join(names) or "everyone"


@transaction.atomic
def set_assignees(batch: Batch, names: Collection[str], by: User | None) -> None:
    """Give an open batch to these members, or with none to everyone.

    Whoever is taken off it no longer holds its slots. A label that they still submit is kept.
    """
    project = batch.project
    projects.lock_with_members(project)
    if Batch.objects.get(pk=batch.pk).closed:
        raise Conflict(f"{batch} is closed. Reopen it first.")
    members = list(project.members.filter(active=True, user__username__in=names).select_related("user"))
    if unknown := set(names) - {member.user.username for member in members}:
        raise Refusal(f"{project} has no member {min(unknown)!r:.80}.")
    if set(members) == set(batch.assignees.all()):
        return
    if members:
        if short := _beyond(batch, members):
            raise Refusal(
                f"{batch.overlap} labels a solution need more labelers: "
                f"these could not finish {short:,} of the tasks."
            )
        held = batch.slots.filter(state=Slot.State.OPEN, holder__isnull=False).exclude(holder__in=members)
        held.update(holder=None, held_until=None)
    before = _given_to(batch)
    batch.assignees.set(members)
    said = f"Gave {str(batch).lower()} to {_given_to(batch)}. It was for {before}."
    audit.record(project, by, audit.Kind.BATCH, said)


def _beyond(batch: Batch, members: list[Membership]) -> int:
    """How many tasks want more labels than these members have yet to give them."""
    wanted = batch.slots.filter(state=Slot.State.OPEN).values_list("task").annotate(rows=Count("*"))
    done = Lease.objects.filter(task__batch=batch, member__in=members, state=Lease.State.SUBMITTED)
    given = dict(done.values_list("task").annotate(rows=Count("*")))
    return sum(count > len(members) - given.get(task, 0) for task, count in wanted)


def returnable(batch: Batch) -> QuerySet[Task]:
    """The batch's tasks that have no label, and still keep their solutions out of the pool."""
    filled = Slot.objects.filter(task=OuterRef("pk"), state=Slot.State.FILLED)
    labelled = Lease.objects.filter(task=OuterRef("pk"), state=Lease.State.SUBMITTED)
    return batch.tasks.filter(~Exists(filled), ~Exists(labelled), gold=None, returned=None)


@transaction.atomic
def return_to_pool(batch: Batch, by: User | None) -> int:
    """Let later batches pick what a closed one left unlabelled. Reopening it brings none of that back."""
    projects.lock_with_members(batch.project)
    if not Batch.objects.get(pk=batch.pk).closed:
        raise Conflict(f"{batch} is open. Close it first.")
    ids = list(returnable(batch).values_list("pk", flat=True))
    if not ids:
        raise Conflict(f"{batch} has no unlabelled solutions to return.")
    ReturnedTask.objects.bulk_create([ReturnedTask(task_id=pk) for pk in ids], batch_size=CHUNK)
    availability.withdraw_slots(Q(batch=batch, task__returned__isnull=False))
    said = f"Returned the unlabelled solutions of {str(batch).lower()} to the pool: {len(ids):,}."
    audit.record(batch.project, by, audit.Kind.BATCH, said)
    return len(ids)


def latest(project: Project) -> Batch | None:
    return project.batches.order_by("generation").last()


def default_size(project: Project) -> int:
    """Return the size of the last batch, without its validation picks."""
    last = latest(project)
    return (last and last.tasks.filter(gold=None).exclude(reason=Reason.VALIDATION).count()) or DEFAULT_SIZE


def like_the_last(project: Project) -> BatchPlan:
    """Plan the batch that a retrain opens like the last one, so that people go on labeling as they were."""
    last, size = latest(project), default_size(project)
    if last is None:
        return BatchPlan(size=size, mode=project.default_mode)
    return BatchPlan(
        size=size, mode=last.mode, alternatives=last.alternatives, fresh=last.fresh, overlap=last.overlap
    )


def proposed(project: Project) -> BatchPlan:
    return like_the_last(project).but(strategy=PROPOSED_STRATEGY)
