"""The unattended loop: each tick starts whatever job a project's policy calls for next."""

from collections.abc import Callable
from functools import partial
from statistics import median_low
from typing import Any

from django.db import transaction
from django.db.models import Q

from annotation.domain.core import generators, projects
from annotation.domain.generation import sampling
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_types import JobType
from annotation.domain.labeling import batches
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import training
from annotation.domain.loop import loop_policy, retraining, workload
from annotation.domain.loop.batch_selection import OPEN_BATCH
from annotation.domain.loop.loop_policy import Trigger, policy_of
from annotation.models import Job, Problem, Project, Slot
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split

Step = Callable[[], object]


def tick() -> None:
    for project in list(Project.objects.exclude(loop_since=None)):
        # The first look takes no lock, since on SQLite that would hold up labelers every few seconds.
        if _Turn(project).next_step() is None:
            continue
        # The second look holds the lock, so that two schedulers cannot both start the same job.
        with transaction.atomic():
            projects.lock(project)
            project.refresh_from_db()
            try:
                if project.loop_since and (step := _Turn(project).next_step()):
                    step()
            except Refusal as refusal:
                loop_policy.stop_loop(project, str(refusal))


class _Turn:
    def __init__(self, project: Project) -> None:
        self.project, self.policy = project, policy_of(project)
        self.own_jobs = project.jobs.filter(by_loop=True, created_at__gte=project.loop_since)
        self.batch = batches.latest(project)
        self.open = workload.of(project).attainable

    def next_step(self) -> Step | None:
        project = self.project
        if ended := self.own_jobs.filter(state__in=[Job.State.FAILED, Job.State.CANCELLED]).first():
            return partial(
                loop_policy.stop_loop,
                project,
                f"{ended} {f'failed. {ended.error}' if ended.error else 'was cancelled.'}",
            )
        active = job_queue.running(project)
        if active.filter(Q(by_loop=True) | ~Q(lane=Job.Lane.DATA) | Q(kind=OPEN_BATCH.name)).exists():
            return (
                None if active.filter(kind=OPEN_BATCH.name, lane=Job.Lane.DATA).exists() else self._top_up()
            )

        limit = self._limit()
        plan = self._plan() if not limit and self._nearly_done() else None
        if not limit and self._should_sample():
            return self._sample
        if self._should_retrain(last=bool(limit)):
            return partial(self._train, plan)
        if plan and batches.pool(project).exists():
            return partial(self._open, plan)
        if not self.open:
            return partial(
                loop_policy.stop_loop,
                project,
                limit or "The pool is used up. Import or sample more solutions.",
            )
        return None

    def _limit(self) -> str:
        """Return the reason why no further batch may open, or an empty string."""
        policy = self.policy
        if policy.generations and self.batch and self.batch.generation >= policy.generations:
            return f"It has finished batch {self.batch.generation}."
        if policy.label_budget and batches.labels_spent(self.project) >= policy.label_budget:
            return f"It has spent its budget of {policy.label_budget:,} labels."
        return ""

    def _nearly_done(self) -> bool:
        filled = self.batch.slots.filter(state=Slot.State.FILLED).count() if self.batch else 0
        return 100 * self.open <= (100 - self.policy.nearly_done) * (filled + self.open)

    def _since_batch(self, job_type: JobType[Any]) -> bool:
        later = Q(created_at__gt=self.batch.created_at) if self.batch else Q()
        return self.own_jobs.filter(later, kind=job_type.name).exists()

    def _should_sample(self) -> bool:
        """Whether the pool is low. It samples once a batch at most, as a generator may only repeat itself."""
        if not (self.project.generator and self.policy.samples) or self._since_batch(sampling.SAMPLE):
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
        """Whether the policy calls for a retrain. After the `last` batch one more model learns from it."""
        new = training.new_labels(self.project)
        if self.policy.retrain is Trigger.MANUAL:
            return False
        if last and not self.open:
            return new.exists()
        if self.policy.retrain is Trigger.LABELS:
            return new[: self.policy.new_labels].count() == self.policy.new_labels
        again = self._since_batch(retraining.RETRAIN) and self.open
        return not last and not again and self._nearly_done() and new.exists()

    def _recipe(self) -> training.Recipe:
        if (newest := training.newest_prm(self.project)) and newest.job:
            recipe = training.Recipe(**newest.job.parameters["training"])
            # Another layer would have to read the whole pool again.
            return recipe.but(layers=newest.training_settings["layers"]) if recipe.tune else recipe
        return training.Recipe(base_model=self.policy.base_model)

    def _train(self, plan: BatchPlan | None) -> None:
        if plan:
            retraining.start(self.project, self._recipe(), plan, None, by_loop=True)
        else:
            training.start(self.project, self._recipe(), None, by_loop=True)

    def _plan(self, **scope: Any) -> BatchPlan:
        return self.policy.plan(label_budget=self.policy.label_budget, **scope)

    def _top_up(self) -> Step | None:
        """While the next batch is being prepared, add to the present one before its labelers run dry."""
        policy, reserve = self.policy, 2 * batches.labelers(self.project)
        if not self.batch or self.batch.closed or self.open >= reserve or self._limit():
            return None
        since = self.project.jobs.filter(
            kind=OPEN_BATCH.name, by_loop=True, created_at__gt=self.batch.created_at
        )
        added = [job.result.get("added") for job in since]
        # These picks are an outdated model's, so they may at most double the batch.
        wanted = min(max(2 * reserve, policy.size // 4), policy.size - sum(filter(None, added)))
        if wanted <= 0 or 0 in added:
            return None
        # Quick labelers would otherwise use up the pool, and leave the next batch nothing to pick.
        spare = batches.pool(self.project)[: wanted + policy.size].count() - policy.size
        if spare <= 0:
            return None
        return partial(self._open, self._plan(top_up=self.batch.pk).but(size=spare))

    def _open(self, plan: BatchPlan) -> None:
        OPEN_BATCH.enqueue(self.project, plan, by_loop=True)
