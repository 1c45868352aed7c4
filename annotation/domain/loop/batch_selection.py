"""The job that picks a batch: it scores the pool if need be, then opens the batch or only shows it."""

import secrets
from collections import Counter
from dataclasses import asdict, replace
from typing import Any

from annotation.domain.corpus import stored_scores
from annotation.domain.generation import generators
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.labeling import batches
from annotation.domain.labeling.batches import NothingToPick, Plan
from annotation.domain.learning import scoring
from annotation.domain.loop import ranking
from annotation.models import Batch, ModelVersion, Project, Solution
from rewardmodel.core.records import Mode, Split
from rewardmodel.selection import strategies
from rewardmodel.selection.strategies import Pick, Ranking, Reason, Strategy

PREVIEWED = 50


def open_batch(attempt: Attempt) -> dict[str, Any]:
    plan = Plan(**attempt.job.parameters)
    return _top_up(attempt, plan) if plan.top_up else select_and_open(attempt, plan)


def select_and_open(attempt: Attempt, plan: Plan) -> dict[str, Any]:
    batch = Batch.objects.filter(job=attempt.job).first()
    if batch is None:
        plan = _settled(attempt.job.project, plan)
        batch, picks = _select(attempt, plan)
        with attempt.writing():
            batches.store(batch, plan, picks)
    result = _summary(batch, Counter(batch.tasks.filter(gold=None).values_list("reason", flat=True)))
    extra = f", and {result['validation']:,} from validation problems" if result["validation"] else ""
    attempt.log(f"Opened batch {batch.generation} with {result['size']:,} {batch.strategy} picks{extra}.")
    if batch.note:
        attempt.log(batch.note)
    return {"generation": batch.generation, **result}


def preview(attempt: Attempt) -> dict[str, Any]:
    """What would be picked. Its `plan` opens exactly that, as long as the pool stays as it is."""
    project = attempt.job.project
    plan = _settled(project, Plan(**attempt.job.parameters))
    batch, picks = _select(attempt, plan)
    reasons = Counter(pick.reason.value for pick in picks)
    attempt.log("It would pick " + ", ".join(f"{n:,} as {reason}" for reason, n in reasons.items()) + ".")
    if batch.note:
        attempt.log(batch.note)
    model = batch.selector or stored_scores.default_model(project)
    return {
        **_summary(batch, reasons),
        "plan": asdict(replace(plan, model=batch.selector_id, strategy=batch.strategy)),
        "reasons": reasons,
        "picks": [{**candidate._asdict(), "reason": reason} for candidate, reason in picks[:PREVIEWED]],
        **ranking.survey(_at_random(project, plan), picks, model, plan.reduce or "score"),
    }


def _top_up(attempt: Attempt, plan: Plan) -> dict[str, Any]:
    batch = attempt.job.project.batches.get(pk=plan.top_up or 0)
    same: dict[str, Any] = {
        "model": batch.selector_id,
        "strategy": batch.strategy,
        "reduce": batch.reduce,
        "mode": batch.mode,
    }
    plan = _settled(batch.project, replace(plan, **same))
    try:
        picks = _select(attempt, plan)[1]
    except NothingToPick:
        picks = []
    with attempt.writing():
        added = batches.store(batch, plan, picks)
    attempt.log(f"Tasks added to batch {batch.generation}, while the next is prepared: {added:,}.")
    return {"generation": batch.generation, "added": added}


def _settled(project: Project, plan: Plan) -> Plan:
    if plan.fresh:
        generators.require_allowed(project, generators.of(project))
    return replace(
        plan,
        seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed,
        # A phase-1 task offers all of a problem's solutions at once.
        per_problem=1 if plan.mode == Mode.PHASE_1 else plan.per_problem,
    )


def _summary(batch: Batch, reasons: Counter[str]) -> dict[str, Any]:
    validation = reasons[Reason.VALIDATION]
    return {
        "strategy": batch.strategy,
        "selector": batch.selector_id,
        "seed": batch.seed,
        "size": reasons.total() - validation,
        "validation": validation,
        "note": batch.note,
    }


def _at_random(project: Project, plan: Plan) -> Ranking:
    eligible = batches.eligible(project, plan)
    among = Solution.objects.filter(project=project) if plan.within is None else eligible
    return ranking.at_random(eligible, among, plan.seed or 0)


def _selector(project: Project, plan: Plan) -> ModelVersion | None:
    if plan.strategy == Strategy.UNIFORM:
        return None
    if plan.model:
        return project.model_versions.get(pk=plan.model)
    model = stored_scores.default_model(project)
    # Imported scores may cover none of the pool.
    covers = model and (model.runs or batches.eligible(project, plan).filter(scores__model=model).exists())
    return model if covers else None


def _select(attempt: Attempt, plan: Plan) -> tuple[Batch, list[Pick]]:
    project, seed, notes = attempt.job.project, plan.seed or 0, []
    eligible = batches.eligible(project, plan)
    if not eligible.exists():
        raise batches.nothing_left(plan)
    model = _selector(project, plan)
    strategy = Strategy(plan.strategy) if model else Strategy.UNIFORM
    if strategy != plan.strategy:
        notes.append("No model exists yet, so the picks are uniform.")
    column = "uncertainty" if strategy is Strategy.UNCERTAINTY else plan.reduce or "score"
    if (
        model
        and not plan.top_up
        and (without := scoring.score(attempt, model, eligible, "Scoring the pool").without)
    ):
        notes.append(f"Solutions that have no score from {model}, and so could not be picked: {without:,}.")

    attempt.advance("Picking the batch")
    at_random = _at_random(project, plan)
    best_first = ranking.by_score(eligible, model, column, seed) if model else at_random
    picks = strategies.take(
        best_first, at_random, strategy, plan.size, per_problem=plan.per_problem, share=plan.wrong_share
    )
    if not picks:
        if not eligible.exists():
            raise batches.nothing_left(plan)
        wanted = "a score" if column == "score" else "step scores"
        raise NothingToPick(f"No solution in the pool has {wanted} from {model}. Pick uniformly instead.")
    wrong = sum(pick.reason is Reason.CONVINCING_WRONG for pick in picks)
    if wrong < strategies.wrong_quota(strategy, len(picks), plan.wrong_share):
        notes.append(
            f"Wrong answers ran short at {wrong:,}, so {strategies.THE_REST[strategy]} picks fill the batch."
        )
    if len(picks) < plan.size:
        notes.append(f"Only {len(picks):,} of the {plan.size:,} solutions asked for were left to pick.")
    if plan.within is None:
        among = Solution.objects.filter(problem__project=project, problem__split=Split.VALIDATION)
        held_out = ranking.at_random(batches.pool(project, Split.VALIDATION), among, seed)
        picks = strategies.with_validation(picks, held_out, plan.per_problem)
    batch = Batch(
        project=project,
        job=attempt.job,
        mode=plan.mode,
        alternatives=plan.alternatives and plan.mode == Mode.PHASE_2,
        fresh=plan.fresh,
        strategy=strategy,
        selector=model,
        reduce=plan.reduce if model else "",
        seed=seed,
        overlap=plan.overlap,
        note=" ".join(notes),
    )
    return batch, picks
