"""Running a model over solutions, and storing what it says."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from pydantic import BaseModel

from annotation.domain.corpus import annotations, availability, corpus, stored_scores
from annotation.domain.jobs import shards
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, NoParameters, Result
from annotation.domain.judging import judge_scores
from annotation.domain.learning import registry, score_sources
from annotation.models import Annotation, Job, Membership, ModelVersion, Project, Score, Solution, User
from annotation.models.chunks import in_chunks
from rewardmodel.core.iterables import batched
from rewardmodel.labels.agreement import STRONG_DISPUTE
from rewardmodel.scoring.scores import ScoredSolution, uncertainty

CHUNK = 64
SHARD = 512


class ModelChoice(BaseModel):
    """The parameters of a job that uses one model. None stands for the project's default model."""

    model: int | None = None


class ScoringRequest(ModelChoice):
    solution: int | None = None
    """The only solution to score. Default: all."""


def lane_of_model(project: Project, choice: ModelChoice) -> Job.Lane:
    return score_sources.of(registry.find(project, choice.model)).lane


class Scored(NamedTuple):
    now: int
    """How many solutions were scored by this call."""
    without: int
    """How many are left without a score."""


def _row(model: ModelVersion, solution: Solution, result: ScoredSolution) -> Score:
    if model.rates_steps:
        return stored_scores.build(
            model, solution, result.step_scores, None, result.probabilities, result.spread
        )
    # What an ORM expects of a prefix is no rating of its last step, so only the end is kept.
    row = stored_scores.build(model, solution, None, result.score)
    row.uncertainty = uncertainty(result.step_scores[-1:], result.spread[-1:])
    return row


def unscored(model: ModelVersion, solutions: QuerySet[Solution]) -> QuerySet[Solution]:
    # Scored solutions are ruled out in a subquery, which is cheap and leaves few rows for the other filters.
    scored = Score.objects.filter(model=model, solution=OuterRef("pk"))
    rest = Solution.objects.filter(~Exists(scored), project=model.project_id)
    return solutions.filter(availability.COMPLETE, pk__in=rest.values("pk"))


def score(
    attempt: Attempt,
    model: ModelVersion,
    solutions: QuerySet[Solution],
    stage: str,
    only: Container[int] | None = None,
) -> Scored:
    """Score those of `solutions` that the model has not scored yet, and whose ids are in `only` if given."""
    if model.is_judge:
        judge_scores.ask_for_missing(attempt, model, solutions)
        changed = judge_scores.refresh(attempt, model, solutions)
        attempt.log(f"Solutions with new scores from {model}: {changed:,}.")
        return Scored(changed, unscored(model, solutions).count())
    if not model.runs:
        return Scored(0, unscored(model, solutions).count())
    ids = list(unscored(model, solutions).order_by("problem", "pk").values_list("pk", flat=True))
    # There may be more of them than a query can take.
    ids = ids if only is None else [pk for pk in ids if pk in only]
    if not ids:
        return Scored(0, 0)
    before = model.scores.count()
    parts = list(batched(ids, SHARD))
    SCORE_SHARDS.share(attempt, ModelChoice(model=model.pk), parts, stage, len(ids))
    stored = model.scores.count() - before
    attempt.log(f"Solutions scored by {model}: {stored:,}.")
    if stored < len(ids):
        attempt.log(f"Over its token limit, and so without a score: {len(ids) - stored:,}.")
    return Scored(stored, len(ids) - stored)


@contextmanager
def _open_scorer(attempt: Attempt, choice: ModelChoice) -> Iterator[shards.Do]:
    model = registry.find(attempt.job.project, choice.model)
    loaded = score_sources.of(model).load()
    attempt.log(f"Device: {loaded.device}")

    def do(ids: list[int]) -> Iterator[int]:
        # A worker that held this shard earlier may have scored some of its solutions.
        waiting = Solution.objects.filter(pk__in=ids).exclude(scores__model=model).select_related("problem")
        for chunk in in_chunks(waiting.order_by("problem", "pk"), CHUNK):
            results = loaded.stream(solution.for_scoring for solution in chunk)
            rows = [
                _row(model, s, found) for s, found in zip(chunk, results, strict=True) if found.probabilities
            ]
            with attempt.writing():
                digests = corpus.lock_steps(solution.pk for solution in chunk)
                Score.objects.bulk_create(
                    r for r in rows if digests[r.solution_id] == r.solution.steps_digest
                )
            yield len(chunk)

    yield do


def start(member: Membership, model: ModelVersion, solution: Solution | None = None) -> Job:
    """Queue the scoring of one solution, or of all that the model has not scored."""
    request = ScoringRequest(
        model=registry.require_scorer(model).pk, solution=solution.pk if solution else None
    )
    return SCORE.enqueue(member.project, request, member.user)


def _score_project(attempt: Attempt, request: ScoringRequest) -> Result:
    project = attempt.job.project
    model = registry.require_scorer(registry.find(project, request.model))
    solutions, labels = Solution.objects.of(project), annotations.current(project)
    if only := request.solution:
        solutions, labels = solutions.filter(pk=only), labels.filter(solution=only)
    scored = score(attempt, model, solutions, "Scoring")
    stored_scores.measure_disputes(attempt, labels)
    # After a worker died, the job's helpers may have finished the scoring before this attempt began.
    if not scored.now and attempt.job.attempt == 1:
        attempt.nothing_to_do(f"There was nothing new to score: {model} has scored all that it can read.")
    return {"model": model.pk, "scored": scored.now, **({"solution": only} if only else {})}


def _peoples_labels(project: Project) -> QuerySet[Annotation]:
    labels = annotations.current(project).filter(annotations.FINISHED, source=Annotation.Source.HUMAN)
    return labels.exclude(annotations.QUALITY_CONTROL)


def check_labels(attempt: Attempt) -> ModelVersion | None:
    """Score what people labelled with the project's model, so that Review can list what it disputes.

    Returns that model, or None if the project has none that rates steps.
    """
    project = attempt.job.project
    model, labels = stored_scores.default_model(project), _peoples_labels(project)
    if model is None or not model.rates_steps:
        return None
    labelled = Solution.objects.filter(pk__in=labels.values("solution"))
    score(attempt, model, labelled, "Checking the labels against the model")
    stored_scores.measure_disputes(attempt, labels)
    return model


def check_labels_later(promoted: ModelVersion, by: User) -> None:
    """Queue a check of the labels against a newly promoted model, unless one is waiting already."""
    project = promoted.project
    queued = project.jobs.filter(kind=CHECK_LABELS.name, state=Job.State.QUEUED)
    if promoted.rates_steps and _peoples_labels(project).exists() and not queued.exists():
        CHECK_LABELS.enqueue(project, NoParameters(), by)


def _check_labels_job(attempt: Attempt, _: NoParameters) -> Result:
    model = check_labels(attempt)
    if model is None:
        attempt.nothing_to_do("The promoted model does not rate steps, so it disputes no label.")
        return {}
    labels = _peoples_labels(attempt.job.project)
    disputed = labels.filter(dispute__gte=STRONG_DISPUTE).count()
    attempt.log(f"Labels that {model} disputes: {disputed:,} of {labels.count():,}.")
    return {"model": model.pk, "disputed": disputed}


CHECK_LABELS = JobType(
    "check-labels",
    "Check the labels against the model",
    NoParameters,
    _check_labels_job,
    Job.Lane.MODEL,
    kept="The scores that were computed are kept. Review lists only the disputes that were found so far.",
    links=(Link("See the disputes", "review", when="disputed", query="cause=disputes"),),
)
SCORE_SHARDS = shards.ShardedWork("score-shards", "Help to score", ModelChoice, _open_scorer)
SCORE = JobType(
    "score",
    "Score",
    ScoringRequest,
    _score_project,
    lane_of_model,
    kept="The scores that were computed are kept, so another run goes on from there.",
    links=(
        Link("Back to the solution", "solution", "solution", query="model={model}"),
        Link("See model {model}", "model", "model"),
    ),
)
