"""Sparing a model on a CPU most of a large pool, for a batch that wants only the top scores."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from django.db.models import Count, QuerySet

from annotation.domain.corpus import groups
from annotation.domain.jobs import worker_status
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import score_sources, scoring
from annotation.domain.loop import ranking
from annotation.models import ModelVersion, Score, Solution
from annotation.site.celery import MODEL_QUEUE
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Grade
from rewardmodel.scoring.scores import Reduce
from rewardmodel.selection.contenders import Contenders
from rewardmodel.selection.picks import Candidate, Pool, Selection
from rewardmodel.selection.strategies import Signal
from rewardmodel.training.settings import TINY, Preset

if TYPE_CHECKING:
    from rewardmodel.network.screening import Screener

# In a smaller pool, or one that is fewer times the batch, too little can be left unread.
LARGE_POOL, TIMES_THE_BATCH = 1000, 8
CHUNK_CHARACTERS = 12_000
STAGE = "Looking for the top scores"


def contenders(
    attempt: Attempt, plan: BatchPlan, model: ModelVersion, eligible: QuerySet[Solution]
) -> set[int] | None:
    """The ids of the solutions that need a score for this batch, or None if the whole pool should get one."""
    # The loop may double a batch later, from the same scores.
    size = plan.size * (2 if attempt.job.by_loop else 1)
    waiting = scoring.unscored(model, eligible)
    if not (_suits(plan, model) and _pays(model, waiting.count(), size)):
        return None
    attempt.advance(STAGE)
    scorer = score_sources.LocalModel(model).load_to_screen()
    if scorer is None:
        return None

    stored = Selection(size, plan.per_problem, plan.wrong_share)
    plan.strategy.pick(Pool(ranking.by_score(eligible, model, "score", 0), lambda _: ()), stored)
    leading = Contenders(plan.strategy, stored, [pick.candidate for pick in stored.picks])
    ids, done, steps, read, too_long = _likeliest_first(waiting), 0, 0, 0, set()
    for solutions in _loaded(ids):
        for solution, scores in zip(solutions, _screen(scorer, leading, solutions), strict=True):
            steps, read = steps + solution.step_count, read + len(scores or ())
            if scores is None:
                too_long.add(solution.pk)
        attempt.advance(STAGE, done := done + len(solutions), len(ids))
    attempt.log(
        f"Read {read:,} of the pool's {steps:,} steps, in {scorer.precision}, to find its top scores. "
        "Only those solutions get a score now. For the rest, run Score."
    )
    # Scoring passes over the long ones, and reports them.
    return too_long.union(leading.leaders)


def _screen(scorer: "Screener", leading: Contenders, solutions: list[Solution]) -> list[list[float] | None]:
    candidates = [
        Candidate(s.pk, s.problem_id, s.grade, group=groups.name(s.group, s.problem.group)) for s in solutions
    ]
    scores = scorer.first_steps(
        [solution.for_scoring for solution in solutions],
        lambda index, so_far: leading.may_lead(candidates[index], so_far, solutions[index].step_count),
    )
    found = zip(candidates, scores, solutions, strict=True)
    leading.add((one, its) for one, its, solution in found if its and len(its) == solution.step_count)
    return scores


def _suits(plan: BatchPlan, model: ModelVersion) -> bool:
    by_product = plan.strategy.signal is Signal.SCORE and plan.reduce in (None, Reduce.PRODUCT)
    is_local = isinstance(score_sources.of(model), score_sources.LocalModel)
    return by_product and is_local and model.rates_steps and model.base != TINY


def _pays(model: ModelVersion, unscored: int, size: int) -> bool:
    """Whether screening is the quicker way. Several machines share whole scoring, and a cache shortens it."""
    if unscored < max(LARGE_POOL, TIMES_THE_BATCH * size) or worker_status.alive(MODEL_QUEUE).count() > 1:
        return False
    if model.training_settings.get("preset") != Preset.QUICK:
        return True
    trunk = {name: model.training_settings.get(name) for name in ("preset", "layers", "pooling", "surprise")}
    alike = [
        other.pk
        for other in model.project.model_versions.filter(base=model.base).exclude(pk=model.pk)
        if all(other.training_settings.get(name) in (None, value) for name, value in trunk.items())
    ]
    counts = Score.objects.filter(model__in=alike).values_list("model").annotate(Count("pk"))
    return all(count < unscored for _, count in counts)


def _likeliest_first(solutions: QuerySet[Solution]) -> list[int]:
    """Ids by problem, from the shortest wrong answers, which score high and so raise the bar early."""
    by_problem = defaultdict(list)
    for pk, problem, steps, grade in solutions.values_list("pk", "problem", "step_count", "grade").iterator():
        by_problem[problem].append((steps + (grade != Grade.WRONG), pk))
    return [pk for rows in sorted(map(sorted, by_problem.values())) for _, pk in rows]


def _loaded(ids: Sequence[int]) -> Iterator[list[Solution]]:
    """The solutions in chunks, each of which is small enough for the model to keep what it has read of it."""
    chunk: list[Solution] = []
    characters = 0
    for part in batched(ids, 500):
        found = Solution.objects.select_related("problem").in_bulk(part)
        for solution in (found[pk] for pk in part if pk in found):
            chunk.append(solution)
            read = solution.model_input
            characters += sum(map(len, (*read.steps, *read.contexts)))
            if characters > CHUNK_CHARACTERS:
                yield chunk
                chunk, characters = [], 0
    yield chunk
