"""The job that picks a batch: it scores the pool if need be, then opens the batch or only shows it."""

import math
import secrets
from collections import Counter
from itertools import islice

from django.db import transaction

from annotation.domain.core import generators, projects
from annotation.domain.corpus import stored_scores
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.judging import judge_scores
from annotation.domain.labeling import batches, gold_tasks, suggestions
from annotation.domain.labeling.batch_settings import BatchPlan, BatchSettings
from annotation.domain.labeling.batches import NothingToPick
from annotation.domain.learning import registry, score_sources, scoring
from annotation.domain.loop import ranking, screening
from annotation.domain.loop.pool_contents import PoolContents
from annotation.models import Batch, Gold, Job, Membership, ModelVersion, Project, Solution
from rewardmodel.core.errors import Refusal
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Mode, Split
from rewardmodel.selection import strategies
from rewardmodel.selection.picks import Pick, Pool, Ranking, Reason, Selection, shortlist_size
from rewardmodel.selection.strategies import Signal, Strategy

PREVIEWED = 50


def check(project: Project, settings: BatchSettings) -> None:
    """Refuse options that name what the project does not have."""
    if settings.model:
        registry.find(project, settings.model)
    if settings.strategy.signal is Signal.DISAGREEMENT:
        _judges(project, str(settings.model or judge_scores.PANEL), "Only judges can disagree")
    if settings.suggest:
        _judges(project, settings.suggest, "Only judges make suggestions")
    if settings.fresh:
        generators.require_allowed(project, generators.of(project))
    members = project.members.filter(active=True).values_list("user__username", flat=True)
    if settings.assignees and (unknown := sorted(set(settings.assignees) - set(members))):
        raise Refusal(f"{project} has no member {unknown[0]!r:.80} to give the batch to.")


def _judges(project: Project, name: str, because: str) -> ModelVersion:
    if not (source := registry.find(project, name)).is_judge:
        raise Refusal(f"{because}, and {source} is none. Name `judges` or `judge:NAME`.")
    return source


def start(member: Membership, plan: BatchPlan, preview: bool = False) -> Job:
    project, plan = member.project, plan.or_mode(member.project.default_mode)
    check(project, plan)
    if not batches.eligible(project, plan).exists():
        raise batches.nothing_left(project, plan)
    return (PREVIEW_BATCH if preview else OPEN_BATCH).enqueue(project, plan, member.user)


@transaction.atomic
def open_previewed(member: Membership, preview: Job) -> Job:
    """Open the batch that a preview showed. Asking again gives the same job, and no second batch."""
    if preview.kind != PREVIEW_BATCH.name or preview.state != Job.State.DONE:
        raise Refusal("That job is not a finished preview.")
    projects.lock(member.project)
    shown = preview.result["plan"]
    plan = BatchPlan(**shown | {"reduce": shown["reduce"] or None})
    later = member.project.jobs.filter(kind=OPEN_BATCH.name, pk__gt=preview.pk)
    opened = (job for job in later if not job.unfinished and OPEN_BATCH.parameters_of(job) == plan)
    return next(opened, None) or start(member, plan)


def _lane(project: Project, plan: BatchPlan) -> Job.Lane:
    """A batch waits behind training only if it may have to run a model."""
    sources = [] if plan.top_up else [_named_selector(project, plan), _suggester(project, plan)]
    lanes = {score_sources.of(source).lane for source in sources if source}
    return next((lane for lane in (Job.Lane.MODEL, Job.Lane.SERVER) if lane in lanes), Job.Lane.DATA)


def _open(attempt: Attempt, plan: BatchPlan) -> Result:
    return _top_up(attempt, plan) if plan.top_up else select_and_open(attempt, plan)


def select_and_open(attempt: Attempt, plan: BatchPlan) -> Result:
    batch = Batch.objects.filter(job=attempt.job).first()
    if batch is None:
        plan = _settled(attempt, plan)
        batch, picks = _select(attempt, plan)
        _store(attempt, batch, plan, picks)
    result = _summary(batch, Counter(batch.tasks.filter(gold=None).values_list("reason", flat=True)))
    extra = f", and {result['validation']:,} from validation problems" if result["validation"] else ""
    attempt.log(f"Opened batch {batch.generation} with {result['size']:,} {batch.strategy} picks{extra}.")
    if batch.note:
        attempt.log(batch.note)
    return {"generation": batch.generation, **result}


def _store(attempt: Attempt, batch: Batch, plan: BatchPlan, picks: list[Pick]) -> int:
    if batch.suggester:
        _prepare_suggestions(attempt, batch, batch.suggester, picks)
    found = batches.candidates(batch, picks)
    with attempt.writing():
        return batches.store(batch, plan, picks, found)


def _prepare_suggestions(attempt: Attempt, batch: Batch, source: ModelVersion, picks: list[Pick]) -> None:
    """Get verdicts on the picks, and on the hidden gold questions, which must look like them."""
    gold = batch.project.gold.filter(gold_tasks.ASKABLE, use=Gold.Use.HIDDEN)
    ids = [*(pick.candidate.solution for pick in picks), *gold.values_list("solution", flat=True)]
    for chunk in batched(ids, batches.CHUNK):
        judge_scores.ask_for_missing(attempt, source, Solution.objects.filter(pk__in=chunk))
    if without := gold.exclude(solution__in=suggestions.available(batch).values("solution")).count():
        batch.note += (
            f" Gold questions with no verdict from {source}, which come only as blind tasks: {without:,}."
        )


def _preview(attempt: Attempt, plan: BatchPlan) -> Result:
    """Return what would be picked. The result's `plan` opens that batch, unless the pool changes."""
    project = attempt.job.project
    plan = _settled(attempt, plan)
    # Its charts set the picks against the scores of the whole pool.
    batch, picks = _select(attempt, plan, score_all=True)
    reasons = Counter(pick.reason.value for pick in picks)
    attempt.log("It would pick " + ", ".join(f"{n:,} as {reason}" for reason, n in reasons.items()) + ".")
    if batch.note:
        attempt.log(batch.note)
    model = batch.selector or stored_scores.default_model(project)
    # Naming the panel would have it called, which the preview did not do.
    selector = None if _reads_only_stored_verdicts(plan) else batch.selector_id
    shown = plan.but(model=selector, strategy=batch.strategy).model_dump(mode="json")
    return {
        **_summary(batch, reasons),
        # The API gives the default aggregation as an empty string here.
        "plan": shown | {"reduce": plan.reduce or ""},
        "reasons": reasons,
        "picks": list(map(_shown, picks[:PREVIEWED])),
        **ranking.survey(_at_random(project, plan), picks, model, plan.reduce or "score"),
    }


def _shown(pick: Pick) -> Result:
    # JSON has no NaN.
    score = None if math.isnan(pick.candidate.score) else pick.candidate.score
    return {**pick.candidate._asdict(), "score": score, "reason": pick.reason, "why": pick.why}


def _top_up(attempt: Attempt, plan: BatchPlan) -> Result:
    batch = attempt.job.project.batches.get(pk=plan.top_up or 0)
    as_it_was_picked = {
        "model": batch.selector_id,
        "strategy": batch.strategy,
        "reduce": batch.reduce or None,
        "suggest": None,
    }
    plan = _settled(attempt, plan.but(**as_it_was_picked, mode=batch.mode, fresh=batch.fresh))
    try:
        picks = _select(attempt, plan)[1]
    except NothingToPick:
        picks = []
    added = _store(attempt, batch, plan, picks)
    if added:
        attempt.log(f"Tasks added to batch {batch.generation}, while the next is prepared: {added:,}.")
    else:
        attempt.nothing_to_do(
            f"{batch} was closed meanwhile, or no solution or budget was left to add to it."
        )
    return {"generation": batch.generation, "added": added}


def _settled(attempt: Attempt, plan: BatchPlan) -> BatchPlan:
    """Fix what the plan left open, such as the seed, so that a preview can be opened as it was shown."""
    # A judge gets its row as a source of scores when it is first named.
    with attempt.writing():
        check(attempt.job.project, plan)
    return plan.but(
        seed=secrets.randbelow(10**6) if plan.seed is None else plan.seed,
        # A phase-1 task offers all of a problem's solutions at once.
        per_problem=1 if plan.mode == Mode.PHASE_1 else plan.per_problem,
    )


def _summary(batch: Batch, reasons: Counter[str]) -> Result:
    validation = reasons[Reason.VALIDATION]
    return {
        "strategy": batch.strategy,
        "selector": batch.selector_id,
        "seed": batch.seed,
        "size": reasons.total() - validation,
        "validation": validation,
        "note": batch.note,
    }


def _at_random(project: Project, plan: BatchPlan, scored_by: ModelVersion | None = None) -> Ranking:
    eligible = batches.eligible(project, plan)
    among = Solution.objects.of(project) if plan.within is None else eligible
    if scored_by:
        eligible = eligible.filter(scores__model=scored_by)
    return ranking.at_random(eligible, among, plan.seed or 0)


def _reads_only_stored_verdicts(plan: BatchPlan) -> bool:
    """Judges cost money, so they are called only for a plan that names them."""
    return plan.strategy.signal is Signal.DISAGREEMENT and not plan.model


def _suggester(project: Project, plan: BatchPlan) -> ModelVersion | None:
    return registry.find(project, plan.suggest) if plan.suggest else None


def _named_selector(project: Project, plan: BatchPlan) -> ModelVersion | None:
    if plan.strategy.signal is Signal.NONE:
        return None
    if _reads_only_stored_verdicts(plan):
        return judge_scores.find(project, judge_scores.PANEL)
    return registry.find(project, plan.model) if plan.model else stored_scores.default_model(project)


def _selector(project: Project, plan: BatchPlan) -> ModelVersion | None:
    model = _named_selector(project, plan)
    if model is None or plan.model or model.runs or model.is_judge:
        return model
    # Imported scores may cover none of the pool.
    return model if batches.eligible(project, plan).filter(scores__model=model).exists() else None


def _column(plan: BatchPlan) -> str:
    """The field of `Score` that the strategy ranks by."""
    by_doubt = plan.strategy.signal in (Signal.UNCERTAINTY, Signal.DISAGREEMENT)
    return "uncertainty" if by_doubt else plan.reduce or "score"


def _score_pool(attempt: Attempt, plan: BatchPlan, model: ModelVersion, score_all: bool) -> int:
    """Score what the strategy will read. Returns how many solutions it must pass over for want of a score."""
    project, shortlist = attempt.job.project, None
    if _reads_only_stored_verdicts(plan):
        judge_scores.refresh(attempt, model, batches.eligible(project, plan))
        return scoring.unscored(model, batches.eligible(project, plan)).count()
    if plan.strategy.signal is Signal.STEP_SCORES and not model.is_judge:
        if not model.runs:
            return 0
        # The uniform share is drawn from the front of the same order.
        drawn = islice(_at_random(project, plan)(None), shortlist_size(plan.size) + plan.size)
        shortlist = {candidate.solution for candidate in drawn}
    elif not score_all:
        shortlist = screening.contenders(attempt, plan, model, batches.eligible(project, plan))
    return scoring.score(
        attempt, model, batches.eligible(project, plan), "Scoring the pool", shortlist
    ).without


def _best_first(project: Project, plan: BatchPlan, model: ModelVersion | None) -> Ranking:
    if model and plan.strategy.signal.needs_model:
        return ranking.by_score(batches.eligible(project, plan), model, _column(plan), plan.seed or 0)
    # What a model could not read, it cannot learn from either. Imported scores may simply be incomplete.
    return _at_random(project, plan, scored_by=model if model and model.runs else None)


def _select(attempt: Attempt, plan: BatchPlan, score_all: bool = False) -> tuple[Batch, list[Pick]]:
    project, seed, notes = attempt.job.project, plan.seed or 0, []
    eligible = batches.eligible(project, plan)
    if not eligible.exists():
        raise batches.nothing_left(project, plan)
    model = _selector(project, plan)
    strategy = plan.strategy
    if model is None and strategy.signal.needs_model:
        strategy = Strategy.UNIFORM
        notes.append("No model exists yet, so the picks are uniform.")
    elif model is None and strategy.signal is Signal.STEP_SCORES:
        notes.append("No model exists yet, so the picks go by the steps' wording and the grades alone.")
    if model and not plan.top_up and (without := _score_pool(attempt, plan, model, score_all)):
        notes.append(f"Solutions that have no score from {model}, and so could not be picked: {without:,}.")

    attempt.advance("Picking the batch")
    selection = Selection(plan.size, plan.per_problem, plan.wrong_share, seed)
    pool = Pool(_best_first(project, plan, model), _at_random(project, plan), PoolContents(project, model))
    strategy.pick(pool, selection)
    picks, notes = selection.picks, notes + selection.notes
    if not picks:
        if not eligible.exists():
            raise batches.nothing_left(project, plan)
        if strategy.signal is Signal.DISAGREEMENT:
            raise NothingToPick(
                "The judges differ on no solution in the pool. It takes two judges, "
                "or one with several votes."
            )
        wanted = "a score" if _column(plan) == "score" else "step scores"
        raise NothingToPick(f"No solution in the pool has {wanted} from {model}. Pick uniformly instead.")
    if not batches.draws_evenly(project, plan):
        picks = [p._replace(reason=Reason.FILTERED) if p.reason is Reason.UNIFORM else p for p in picks]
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
        reduce=plan.reduce if model and plan.reduce else "",
        seed=seed,
        overlap=plan.overlap,
        filtered=plan.within is not None and not plan.audit,
        suggester=_suggester(project, plan),
        blind_share=plan.blind_share if plan.suggest else 1,
        note=" ".join(notes),
    )
    return batch, picks


def opened_or_not(job: Job) -> str:
    batch = Batch.objects.filter(job=job).first()
    return f"{batch} is open." if batch else "No batch was opened."


OPEN_BATCH = JobType(
    "batch",
    "Open a batch",
    BatchPlan,
    _open,
    _lane,
    form="new-batch",
    kept=lambda job: [opened_or_not(job), "Any scores that were computed are kept, and will be used again."],
    links=(Link("See batch {generation}", "batch", "generation"),),
)
PREVIEW_BATCH = JobType(
    "preview-batch",
    "Preview a batch",
    BatchPlan,
    _preview,
    _lane,
    form="new-batch",
    kept="Any scores that were computed are kept, and will be used again.",
    result_template="labeling/batches/preview.html",
)
