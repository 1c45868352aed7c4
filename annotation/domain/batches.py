"""Opening and closing batches."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from annotation.domain import browsing, corpus, jobs, offers, projects, registry, scoring
from annotation.domain.jobs import Attempt
from annotation.models import Batch, Job, Membership, ModelVersion, Project, Role, Slot, Solution, Task
from rewardmodel import selection
from rewardmodel.errors import Refusal
from rewardmodel.records import Mode, Split
from rewardmodel.selection import Candidate, Pick, Reason, Strategy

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

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_SIZE:
            raise Refusal(f"A batch holds from 1 to {MAX_SIZE:,} solutions.")
        if not 1 <= self.overlap <= MAX_OVERLAP:
            raise Refusal(f"The overlap is from 1 to {MAX_OVERLAP} labels a solution.")
        if self.per_problem is not None and self.per_problem < 1:
            raise Refusal("The cap for each problem must be at least 1.")
        if self.seed is not None and abs(self.seed) >= 2**63:
            raise Refusal("The seed must fit in 64 bits.")
        if self.assignees and self.overlap > len(self.assignees):
            raise Refusal(f"{self.overlap} labels a solution need at least as many labelers.")


def lane(project: Project, plan: Plan) -> Job.Lane:
    """A batch waits behind training only if it may have to run a model."""
    may_score = plan.strategy != Strategy.UNIFORM and (plan.model or project.promoted_model_id)
    return Job.Lane.MODEL if may_score else Job.Lane.DATA


def start(member: Membership, plan: Plan) -> Job:
    project = member.project
    if not _eligible(project, plan).exists():
        raise _nothing_left(plan)
    return jobs.enqueue(project, Job.Kind.BATCH, lane(project, plan), asdict(plan), member.user)


def _offerable(project: Project) -> QuerySet[Solution]:
    return Solution.objects.of(project).filter(duplicate_of=None, step_count__gt=0, problem__retired=False)


def pool(project: Project, split: Split = Split.TRAIN) -> QuerySet[Solution]:
    """The solutions that a batch may pick without being asked for them."""
    return corpus.untouched(_offerable(project).filter(problem__split=split))


def _eligible(project: Project, plan: Plan) -> QuerySet[Solution]:
    if plan.within is None:
        return pool(project)
    matching = browsing.solutions(project, plan.within)
    wanted = _offerable(project).filter(
        Q(pk__in=matching.values("pk")) | Q(pk__in=matching.values("duplicate_of"))
    )
    if not plan.again:
        return corpus.untouched(wanted)
    waiting = Slot.objects.filter(task__solution=OuterRef("pk"), state=Slot.State.OPEN)
    return wanted.filter(~Exists(waiting)).exclude(gold__active=True)


def _nothing_left(plan: Plan) -> NothingToPick:
    where = "on train problems" if plan.within is None else "that match"
    return NothingToPick(f"There are no solutions {where} left to label. Import more.")


def open_batch(attempt: Attempt) -> dict[str, Any]:
    return select_and_open(attempt, Plan(**attempt.job.parameters))


def select_and_open(attempt: Attempt, plan: Plan) -> dict[str, Any]:
    project = attempt.job.project
    batch = Batch.objects.filter(job=attempt.job).first()
    if batch is None:
        plan = replace(
            plan,
            seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed,
            # A phase-1 task offers all of a problem's solutions at once.
            per_problem=1 if plan.mode == Mode.PHASE_1 else plan.per_problem,
        )
        batch, picks = _select(attempt, plan)
        with attempt.writing():
            _store(project, batch, plan, picks)
    tasks = batch.tasks.filter(gold=None)
    validation = tasks.filter(reason=Reason.VALIDATION).count()
    size = tasks.count() - validation
    extra = f", and {validation:,} from validation problems" if validation else ""
    attempt.log(f"Opened generation {batch.generation} with {size:,} {batch.strategy} picks{extra}.")
    if batch.note:
        attempt.log(batch.note)
    return {
        "generation": batch.generation,
        "strategy": batch.strategy,
        "selector": batch.selector_id,
        "seed": batch.seed,
        "size": size,
        "validation": validation,
        "note": batch.note,
    }


def _select(attempt: Attempt, plan: Plan) -> tuple[Batch, list[Pick]]:
    project = attempt.job.project
    eligible = _eligible(project, plan)
    if not eligible.exists():
        raise _nothing_left(plan)
    strategy, notes = Strategy(plan.strategy), []
    model = project.model_versions.get(pk=plan.model) if plan.model else registry.default_model(project)
    if model and not (
        plan.model or project.promoted_model_id or model.scores.filter(solution__in=eligible).exists()
    ):
        # Imported scores that cover none of the pool.
        model = None
    if strategy is Strategy.UNIFORM:
        model = None
    elif model is None:
        strategy = Strategy.UNIFORM
        notes.append("No model exists yet, so the picks are uniform.")

    candidates = _scored(attempt, model, eligible, strategy, plan) if model else _unscored(eligible)
    if (unscored := eligible.count() - len(candidates)) > 0:
        notes.append(f"Solutions that have no score from {model}, and so could not be picked: {unscored:,}.")
    attempt.advance("Picking the batch")
    seed = plan.seed or 0
    picks = selection.select(candidates, strategy, plan.size, per_problem=plan.per_problem, seed=seed)
    wrong = sum(pick.reason is Reason.CONVINCING_WRONG for pick in picks)
    if strategy is Strategy.CONVINCING_WRONG and wrong < selection.wrong_quota(len(picks)):
        notes.append(f"Wrong answers ran short at {wrong:,}, so the top-scoring of the rest fill the batch.")
    if len(picks) < plan.size:
        notes.append(f"Only {len(picks):,} of the {plan.size:,} solutions asked for were left to pick.")
    if plan.within is None:
        held_out = _unscored(pool(project, Split.VALIDATION))
        picks = selection.with_validation(picks, held_out, per_problem=plan.per_problem, seed=seed)
    batch = Batch(
        project=project,
        job=attempt.job,
        mode=plan.mode,
        alternatives=plan.alternatives and plan.mode == Mode.PHASE_2,
        strategy=strategy,
        selector=model,
        reduce=plan.reduce if model else "",
        seed=seed,
        overlap=plan.overlap,
        note=" ".join(notes),
    )
    return batch, picks


def _unscored(solutions: QuerySet[Solution]) -> list[Candidate]:
    return [Candidate(*row) for row in solutions.values_list("pk", "problem", "grade")]


def _scored(
    attempt: Attempt, model: ModelVersion, solutions: QuerySet[Solution], strategy: Strategy, plan: Plan
) -> list[Candidate]:
    scoring.score(attempt, model, solutions, "Scoring the pool")
    column = "uncertainty" if strategy is Strategy.UNCERTAINTY else plan.reduce or "score"
    scores = model.scores.filter(solution__in=solutions).exclude(**{column: None})
    rows = scores.values_list("solution", "solution__problem", "solution__grade", column)
    candidates = [Candidate(*row) for row in rows]
    if not candidates:
        wanted = "a score" if column == "score" else "step scores"
        raise NothingToPick(f"No solution in the pool has {wanted} from {model}. Pick uniformly instead.")
    return candidates


def _store(project: Project, batch: Batch, plan: Plan, picks: list[Pick]) -> None:
    projects.lock(project)
    labelers = project.members.filter(role=Role.LABELER, active=True, paused=False).count()
    batch.share = math.ceil(len(picks) * plan.overlap / max(len(plan.assignees) or labelers, plan.overlap))
    batch.generation = (project.batches.aggregate(last=Max("generation"))["last"] or 0) + 1
    batch.save()
    batch.assignees.set(project.members.filter(pk__in=plan.assignees))
    for start in range(0, len(picks), CHUNK):
        chunk = picks[start : start + CHUNK]
        # Another batch may have opened since the picks were made.
        picked = Solution.objects.filter(
            pk__in=[pick.candidate.solution for pick in chunk], duplicate_of=None
        )
        free = set((picked if plan.again else corpus.untouched(picked)).values_list("pk", flat=True))
        tasks = [
            Task(
                batch=batch,
                problem_id=candidate.problem,
                solution_id=candidate.solution,
                rank=rank,
                reason=reason,
                score=candidate.score if batch.selector and reason is not Reason.VALIDATION else None,
            )
            for rank, (candidate, reason) in enumerate(chunk, start=start + 1)
            if candidate.solution in free
        ]
        offers.freeze_paths(batch, tasks)
        Task.objects.bulk_create(tasks)
        Slot.objects.bulk_create(
            Slot(project=project, batch=batch, task=task) for task in tasks for _ in range(plan.overlap)
        )


@transaction.atomic
def set_closed(batch: Batch, closed: bool) -> None:
    """Stop handing out a batch's tasks, or go on. Work in hand can still be submitted."""
    batch.closed = closed
    batch.save(update_fields=["closed"])
    if closed:
        corpus.close_slots(Q(batch=batch))
    else:
        slots = batch.slots.filter(state=Slot.State.CLOSED, task__problem__retired=False)
        slots.exclude(task__solution__gold__active=True).update(state=Slot.State.OPEN)


def default_size(project: Project) -> int:
    """As many as were last asked for."""
    last = project.batches.order_by("generation").last()
    return (last and last.tasks.filter(gold=None).exclude(reason=Reason.VALIDATION).count()) or DEFAULT_SIZE
