"""The loop that runs itself: a project's policy, and the tick that starts whatever it calls for."""

from collections.abc import Callable
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from statistics import median_low
from typing import Any

from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone

from annotation.domain.core import projects
from annotation.domain.generation import generators, sampling
from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches
from annotation.domain.learning import training
from annotation.models import Job, Lease, Problem, Project, Role, Slot
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode, Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.selection.strategies import WRONG_SHARE, Strategy

Step = Callable[[], object]


class Trigger(StrEnum):
    BATCH = "batch"
    LABELS = "labels"
    MANUAL = "manual"


class Policy(Settings, frozen=True):
    retrain: Trigger = setting(
        Trigger.BATCH,
        "Retrain after",
        "Each batch that is nearly done, a number of new labels, or only by hand.",
    )
    new_labels: int = setting(200, "New labels", "How many it takes, where that is the trigger.", ge=1)
    nearly_done: int = setting(
        80, "Nearly done, in per cent", "The next batch is prepared from here on.", ge=1, le=100
    )
    size: int = setting(
        batches.DEFAULT_SIZE, "Batch size", "Solutions in a batch.", ge=1, le=batches.MAX_SIZE
    )
    strategy: Strategy = setting(Strategy.HALF_UNIFORM, "Strategy", "Uniform until there is a model.")
    mode: Mode = setting(Mode.PHASE_2, "Mode", "How the batches are labelled.")
    wrong_share: float = setting(WRONG_SHARE, "Share of wrong answers", "For convincing-wrong.", ge=0, le=1)
    per_problem: int | None = setting(None, "At most this many of one problem", "Default: no cap.", ge=1)
    samples: int = setting(
        4,
        "Samples to add for each problem",
        "When the pool holds less than two batches, from the generator that last sampled. 0 never samples.",
        ge=0,
        le=1000,
    )
    generations: int | None = setting(10, "Stop after this batch", "Its number. Empty for no limit.", ge=1)
    label_budget: int | None = setting(
        None, "Stop at this many labels", "Over all of the project's batches.", ge=1
    )
    base_model: str | None = setting(
        None,
        "Base model",
        "For the first model. Later ones use the settings of the newest PRM.",
        max_length=200,
    )

    def plan(self) -> batches.Plan:
        shared = self.model_dump(
            mode="json", include={"size", "strategy", "mode", "wrong_share", "per_problem", "label_budget"}
        )
        return batches.Plan(**shared)


def policy_of(project: Project) -> Policy:
    return Policy(**project.policy)


def start(project: Project, policy: Policy, by_operator: bool = False) -> None:
    if not by_operator:
        training.require_allowed(project, policy.base_model)
    project.policy, project.loop_since, project.loop_note = policy.model_dump(mode="json"), timezone.now(), ""
    project.save(update_fields=["policy", "loop_since", "loop_note"])


def stop(project: Project, note: str = "It was stopped by hand.") -> None:
    """Jobs that are under way go on, and so does labeling."""
    project.loop_since, project.loop_note = None, note
    project.save(update_fields=["loop_since", "loop_note"])


def state(project: Project) -> dict[str, Any]:
    policy = policy_of(project).model_dump(mode="json")
    return {"on": bool(project.loop_since), "note": project.loop_note, "policy": policy}


def tick() -> None:
    for project in list(Project.objects.exclude(loop_since=None)):
        # Looking takes no lock, which on SQLite would hold up labelers every few seconds.
        if _Turn(project).next_step() is None:
            continue
        # With the lock, triggers that come together, and two schedulers, start one job.
        with transaction.atomic():
            projects.lock(project)
            project.refresh_from_db()
            try:
                if project.loop_since and (step := _Turn(project).next_step()):
                    step()
            except Refusal as refusal:
                stop(project, str(refusal))


def _takeable(project: Project) -> int:
    """Open slots, without those that every labeler has skipped, which would hold the loop up for ever."""
    slots = project.slots.filter(state=Slot.State.OPEN)
    labelers = batches.labelers(project)
    passed = Lease.objects.filter(state=Lease.State.SKIPPED, task__in=slots.values("task"))
    if labelers:
        passed = passed.filter(member__role=Role.LABELER, member__active=True, member__paused=False)
    by_all = passed.values("task").annotate(count=Count("pk")).filter(count__gte=labelers).values("task")
    return slots.exclude(task__in=by_all).count()


class _Turn:
    def __init__(self, project: Project) -> None:
        self.project, self.policy = project, policy_of(project)
        self.own_jobs = project.jobs.filter(by_loop=True, created_at__gte=project.loop_since)
        self.batch = batches.latest(project)
        self.open = _takeable(project)

    def next_step(self) -> Step | None:
        project, policy = self.project, self.policy
        if ended := self.own_jobs.filter(state__in=[Job.State.FAILED, Job.State.CANCELLED]).first():
            return partial(
                stop, project, f"{ended} {f'failed. {ended.error}' if ended.error else 'was cancelled.'}"
            )
        active = job_queue.running(project)
        if active.filter(Q(by_loop=True) | ~Q(lane=Job.Lane.DATA) | Q(kind=Job.Kind.BATCH)).exists():
            return None if active.filter(kind=Job.Kind.BATCH, lane=Job.Lane.DATA).exists() else self._top_up()

        limit = self._limit()
        plan = policy.plan() if not limit and self._nearly_done() else None
        if not limit and self._should_sample():
            return self._sample
        if self._should_retrain(last=bool(limit)):
            return lambda: training.start(project, self._recipe(), plan, None, by_loop=True)
        if plan and batches.pool(project).exists():
            return partial(self._open, plan)
        if not self.open:
            return partial(stop, project, limit or "The pool is used up. Import or sample more solutions.")
        return None

    def _limit(self) -> str:
        """Why no further batch is to open, if that is so."""
        policy = self.policy
        if policy.generations and self.batch and self.batch.generation >= policy.generations:
            return f"It has finished batch {self.batch.generation}."
        if policy.label_budget and batches.labels_spent(self.project) >= policy.label_budget:
            return f"It has spent its budget of {policy.label_budget:,} labels."
        return ""

    def _nearly_done(self) -> bool:
        return not self.batch or 100 * self.open <= (100 - self.policy.nearly_done) * self.batch.slots.count()

    def _since_batch(self, kind: Job.Kind) -> bool:
        later = Q(created_at__gt=self.batch.created_at) if self.batch else Q()
        return self.own_jobs.filter(later, kind=kind).exists()

    def _should_sample(self) -> bool:
        """Once a batch at most, since a generator may have nothing new to say."""
        if not (self.project.generator and self.policy.samples) or self._since_batch(Job.Kind.SAMPLE):
            return False
        return batches.pool(self.project)[: 2 * self.policy.size].count() < 2 * self.policy.size

    def _sample(self) -> None:
        generator = generators.of(self.project)
        splits = (Split.TRAIN, Split.VALIDATION)
        counts = sampling.counts(self.project, generator.generator_model)
        problems = Problem.objects.of(self.project).filter(split__in=splits, retired=False)
        have = median_low([counts.get(pk, 0) for pk in problems.values_list("pk", flat=True)] or [0])
        wanted = {"n": have + self.policy.samples, "splits": splits}
        sampling.start(
            self.project, sampling.SamplingSettings(**generator.model_dump(), **wanted), None, by_loop=True
        )

    def _should_retrain(self, last: bool) -> bool:
        """After the `last` batch, one more model learns from all of it."""
        new = training.new_labels(self.project)
        if self.policy.retrain is Trigger.MANUAL:
            return False
        if last and not self.open:
            return new.exists()
        if self.policy.retrain is Trigger.LABELS:
            return new[: self.policy.new_labels].count() == self.policy.new_labels
        again = self._since_batch(Job.Kind.RETRAIN) and self.open
        return not last and not again and self._nearly_done() and new.exists()

    def _recipe(self) -> training.Recipe:
        if (newest := training.newest_prm(self.project)) and newest.job:
            return training.Recipe(**newest.job.parameters["training"])
        return training.Recipe(base_model=self.policy.base_model)

    def _top_up(self) -> Step | None:
        """While the next batch is being prepared, add to the present one before its labelers run dry."""
        policy, reserve = self.policy, 2 * batches.labelers(self.project)
        if not self.batch or self.batch.closed or self.open >= reserve or self._limit():
            return None
        since = self.own_jobs.filter(kind=Job.Kind.BATCH, created_at__gt=self.batch.created_at)
        if (last := since.order_by("pk").last()) and last.result.get("added") == 0:
            return None
        wanted = max(2 * reserve, policy.size // 4)
        # Quick labelers would otherwise use up the pool, and leave the next batch nothing to pick.
        spare = batches.pool(self.project)[: wanted + policy.size].count() - policy.size
        if spare <= 0:
            return None
        return partial(self._open, replace(policy.plan(), size=spare, top_up=self.batch.pk))

    def _open(self, plan: batches.Plan) -> None:
        job_queue.enqueue(
            self.project, Job.Kind.BATCH, batches.lane(self.project, plan), asdict(plan), None, by_loop=True
        )
