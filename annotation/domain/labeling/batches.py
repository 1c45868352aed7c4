"""Opening and closing batches."""

import random
from collections.abc import Mapping

from django.db import transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability, browsing, verdicts
from annotation.domain.labeling import offers, suggestions
from annotation.domain.labeling.batch_settings import DEFAULT_SIZE, BatchPlan
from annotation.models import Batch, Project, Role, Slot, Solution, Task, bulk
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Split
from rewardmodel.selection.picks import Pick, Reason
from rewardmodel.selection.strategies import Strategy, best_for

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


def nothing_left(plan: BatchPlan) -> NothingToPick:
    where = "on train problems" if plan.within is None else "that match"
    return NothingToPick(f"There are no solutions {where} left to label. Import or sample more.")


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
    if batch.pk is None:
        if not picks:
            raise NothingToPick("The label budget is spent.")
        batch.generation = (project.batches.aggregate(last=Max("generation"))["last"] or 0) + 1
        batch.save()
        batch.assignees.set(project.members.filter(user__username__in=plan.assignees))
    ranked = batch.tasks.aggregate(last=Max("rank", default=0))["last"]
    task_ids: list[int] = []
    for start in range(0, len(picks), CHUNK):
        chunk = picks[start : start + CHUNK]
        # Another batch may have opened since the picks were made.
        picked = availability.labelable(project).filter(pk__in=[pick.candidate.solution for pick in chunk])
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
            for rank, pick in enumerate(chunk, start=ranked + start + 1)
            if pick.candidate.solution in digests
        ]
        offers.freeze_paths(batch, tasks, found, digests)
        suggestions.freeze(batch, tasks)
        bulk.insert(tasks)
        task_ids += [task.pk for task in tasks]
    _add_slots(batch, task_ids)
    return len(task_ids)


def _add_slots(batch: Batch, task_ids: list[int]) -> None:
    """Queue the tasks. A model's picks are shuffled, since their order would tell labelers what it thinks."""
    if batch.selector_id:
        random.Random(f"order:{batch.seed}:{batch.generation}").shuffle(task_ids)
    of = {"project_id": batch.project_id, "batch_id": batch.pk}
    for start in range(0, len(task_ids), CHUNK):
        chunk = task_ids[start : start + CHUNK]
        bulk.insert([bulk.unsaved(Slot, task_id=pk, **of) for pk in chunk for _ in range(batch.overlap)])


@transaction.atomic
def set_closed(batch: Batch, closed: bool) -> None:
    """Stop handing out a batch's tasks, or go on. Work in hand can still be submitted."""
    projects.lock(batch.project)
    batch.closed = closed
    batch.save(update_fields=["closed"])
    availability.set_slot_state(batch.slots.all(), Slot.State.CLOSED if closed else Slot.State.OPEN)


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
        return BatchPlan(size=size)
    return BatchPlan(
        size=size, mode=last.mode, alternatives=last.alternatives, fresh=last.fresh, overlap=last.overlap
    )


def proposed_strategy(project: Project) -> Strategy:
    """What the pages start from, by how often answers are wrong. Commands keep their defaults."""
    grades = dict(Solution.objects.of(project).values_list("grade").annotate(Count("pk")))
    wrong, correct = grades.get(Grade.WRONG, 0), grades.get(Grade.CORRECT, 0)
    return best_for(wrong / (wrong + correct) if wrong else None)


def proposed(project: Project) -> BatchPlan:
    return like_the_last(project).but(strategy=proposed_strategy(project))
