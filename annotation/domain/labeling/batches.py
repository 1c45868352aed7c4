"""Opening and closing batches."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability, browsing
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import offers
from annotation.models import Batch, Job, Membership, Project, Role, Slot, Solution, Task, bulk
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode, Split
from rewardmodel.selection.strategies import WRONG_SHARE, Pick, Reason, Strategy

DEFAULT_SIZE = 100
MAX_SIZE = 100_000
MAX_OVERLAP = 20
CHUNK = 500


class NothingToPick(Refusal):
    pass


@dataclass(frozen=True)
class Plan:
    size: int
    strategy: str = Strategy.CONVINCING_WRONG.value
    model: int | None = None
    reduce: str = ""
    per_problem: int | None = None
    seed: int | None = None
    overlap: int = 1
    mode: str = Mode.PHASE_2.value
    alternatives: bool = False
    assignees: Sequence[int] = ()
    within: dict[str, Any] | None = None
    """Filters from the browser. With them the batch draws on any split, and gets no validation picks."""
    again: bool = False
    """Whether solutions that were labelled or batched before may be picked."""
    wrong_share: float = WRONG_SHARE
    fresh: bool = False
    label_budget: int | None = None
    top_up: int | None = None
    """The id of an open batch to add to, by the scores that its selector has already given."""

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_SIZE:
            raise Refusal(f"A batch holds from 1 to {MAX_SIZE:,} solutions.")
        if not 1 <= self.overlap <= MAX_OVERLAP:
            raise Refusal(f"The overlap is from 1 to {MAX_OVERLAP} labels a solution.")
        if not 0 <= self.wrong_share <= 1:
            raise Refusal("The share of wrong answers is from 0 to 1.")
        if self.fresh and self.mode == Mode.EVERY_STEP:
            raise Refusal("Fresh candidates are for phase 1, and for alternatives in phase 2.")
        if self.per_problem is not None and self.per_problem < 1:
            raise Refusal("The cap for each problem must be at least 1.")
        if self.seed is not None and abs(self.seed) >= 2**63:
            raise Refusal("The seed must fit in 64 bits.")
        if self.assignees and self.overlap > len(self.assignees):
            raise Refusal(f"{self.overlap} labels a solution need at least as many labelers.")


def lane(project: Project, plan: Plan) -> Job.Lane:
    """A batch waits behind training only if it may have to run a model."""
    may_score = plan.strategy != Strategy.UNIFORM and (plan.model or project.promoted_model_id)
    return Job.Lane.MODEL if may_score and not plan.top_up else Job.Lane.DATA


def start(member: Membership, plan: Plan, kind: Job.Kind = Job.Kind.BATCH) -> Job:
    project = member.project
    if not eligible(project, plan).exists():
        raise nothing_left(plan)
    return job_queue.enqueue(project, kind, lane(project, plan), asdict(plan), member.user)


def pool(project: Project, split: Split = Split.TRAIN) -> QuerySet[Solution]:
    """The solutions that a batch may pick without being asked for them."""
    return availability.untouched(availability.labelable(project).filter(problem__split=split))


def eligible(project: Project, plan: Plan) -> QuerySet[Solution]:
    if plan.within is None:
        return pool(project)
    matching = browsing.solutions(project, plan.within)
    wanted = availability.labelable(project).filter(
        Q(pk__in=matching.values("pk")) | Q(pk__in=matching.values("duplicate_of"))
    )
    if not plan.again:
        return availability.untouched(wanted)
    waiting = Slot.objects.filter(task__solution=OuterRef("pk"), state=Slot.State.OPEN)
    return wanted.filter(~Exists(waiting)).exclude(gold__active=True)


def nothing_left(plan: Plan) -> NothingToPick:
    where = "on train problems" if plan.within is None else "that match"
    return NothingToPick(f"There are no solutions {where} left to label. Import or sample more.")


def labelers(project: Project) -> int:
    return project.members.filter(role=Role.LABELER, active=True, paused=False).count()


def labels_spent(project: Project) -> int:
    """Those that were made, and those that open batches still want."""
    return project.slots.filter(state__in=[Slot.State.OPEN, Slot.State.FILLED]).count()


def store(batch: Batch, plan: Plan, picks: list[Pick]) -> int:
    """Make tasks of the picks, in a new batch or at the end of an open one. Returns how many."""
    project = batch.project
    projects.lock(project)
    if plan.label_budget:
        picks = picks[: max(0, plan.label_budget - labels_spent(project)) // batch.overlap]
    if batch.pk is None:
        if not picks:
            raise NothingToPick("The label budget is spent.")
        people = max(len(plan.assignees) or labelers(project), plan.overlap)
        batch.share = math.ceil(len(picks) * plan.overlap / people)
        batch.generation = (project.batches.aggregate(last=Max("generation"))["last"] or 0) + 1
        batch.save()
        batch.assignees.set(project.members.filter(pk__in=plan.assignees))
    ranked, added = batch.tasks.aggregate(last=Max("rank", default=0))["last"], 0
    for start in range(0, len(picks), CHUNK):
        chunk = picks[start : start + CHUNK]
        # Another batch may have opened since the picks were made.
        picked = availability.labelable(project).filter(pk__in=[pick.candidate.solution for pick in chunk])
        free = set((picked if plan.again else availability.untouched(picked)).values_list("pk", flat=True))
        tasks = [
            bulk.unsaved(
                Task,
                batch_id=batch.pk,
                problem_id=candidate.problem,
                solution_id=candidate.solution,
                rank=rank,
                reason=reason,
                score=None if reason in (Reason.VALIDATION, Reason.UNIFORM) else candidate.score,
            )
            for rank, (candidate, reason) in enumerate(chunk, start=ranked + start + 1)
            if candidate.solution in free
        ]
        offers.freeze_paths(batch, tasks)
        bulk.insert(tasks)
        of = {"project_id": project.pk, "batch_id": batch.pk}
        bulk.insert([bulk.unsaved(Slot, task_id=t.pk, **of) for t in tasks for _ in range(batch.overlap)])
        added += len(tasks)
    return added


@transaction.atomic
def set_closed(batch: Batch, closed: bool) -> None:
    """Stop handing out a batch's tasks, or go on. Work in hand can still be submitted."""
    batch.closed = closed
    batch.save(update_fields=["closed"])
    slots = batch.slots.filter(state__in=[Slot.State.OPEN, Slot.State.CLOSED])
    slots.update(state=Slot.State.CLOSED if closed else Slot.State.OPEN)


def latest(project: Project) -> Batch | None:
    return project.batches.order_by("generation").last()


def default_size(project: Project) -> int:
    """As many as were last asked for."""
    last = latest(project)
    return (last and last.tasks.filter(gold=None).exclude(reason=Reason.VALIDATION).count()) or DEFAULT_SIZE


def like_the_last(project: Project, size: int | None = None) -> Plan:
    """For the batch that a retrain opens, so that people go on labeling in the way that they were."""
    last, size = latest(project), size or default_size(project)
    if last is None:
        return Plan(size)
    return Plan(size, mode=last.mode, alternatives=last.alternatives, fresh=last.fresh, overlap=last.overlap)
