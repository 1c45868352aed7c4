"""Running a model over solutions, and storing what it says."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, QuerySet
from pydantic import BaseModel, Field, model_validator

from annotation.domain.corpus import annotations, availability, stored_scores
from annotation.domain.jobs import job_queue, shards
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.learning import registry
from annotation.models import Job, Membership, ModelVersion, Score, Solution
from annotation.models.fields import in_chunks
from rewardmodel.core.validation import MAX_STEPS, Text, validated
from rewardmodel.scoring.scores import ScoredSolution, uncertainty

CHUNK = 64
SHARD = 512
MAX_PASTED = 1000
MAX_PASTED_LENGTH = 200_000


class Scored(NamedTuple):
    now: int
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
    # Asked first, since it is cheap and leaves few for the other conditions.
    scored = Score.objects.filter(model=model, solution=OuterRef("pk"))
    rest = Solution.objects.filter(~Exists(scored), project=model.project_id)
    return solutions.filter(availability.COMPLETE, pk__in=rest.values("pk"))


def score(attempt: Attempt, model: ModelVersion, solutions: QuerySet[Solution], stage: str) -> Scored:
    """Score those of `solutions` that the model has not scored yet."""
    if not model.runs:
        return Scored(0, unscored(model, solutions).count())
    ids = list(unscored(model, solutions).order_by("problem", "pk").values_list("pk", flat=True))
    if not ids:
        return Scored(0, 0)
    before = model.scores.count()
    parts = [ids[start : start + SHARD] for start in range(0, len(ids), SHARD)]
    shards.share(attempt, Job.Kind.SCORE_SHARDS, scorer, {"model": model.pk}, parts, stage, len(ids))
    stored = model.scores.count() - before
    attempt.log(f"Solutions scored by {model}: {stored:,}.")
    if stored < len(ids):
        attempt.log(f"Over its token limit, and so without a score: {len(ids) - stored:,}.")
    return Scored(stored, len(ids) - stored)


@contextmanager
def scorer(attempt: Attempt, given: dict[str, Any]) -> Iterator[shards.Do]:
    model = registry.find(attempt.job.project, given["model"])
    loaded = registry.scorer(model)

    def do(ids: list[int]) -> Iterator[int]:
        # An earlier holder of the shard may have done some.
        waiting = Solution.objects.filter(pk__in=ids).exclude(scores__model=model).select_related("problem")
        for chunk in in_chunks(waiting.order_by("problem", "pk"), CHUNK):
            results = loaded.score((solution.problem.text, solution.steps) for solution in chunk)
            rows = [
                _row(model, s, found) for s, found in zip(chunk, results, strict=True) if found.probabilities
            ]
            with attempt.writing():
                # Some may have been split again while the model ran.
                now = Solution.objects.filter(pk__in=[solution.pk for solution in chunk])
                digests = dict(now.select_for_update(no_key=True).values_list("pk", "steps_digest"))
                Score.objects.bulk_create(
                    r for r in rows if digests[r.solution_id] == r.solution.steps_digest
                )
            yield len(chunk)

    yield do


def start(member: Membership, model: ModelVersion, solution: Solution | None = None) -> Job:
    """Score one solution, or all."""
    parameters = {"model": registry.require_runnable(model).pk, "solution": solution and solution.pk}
    return job_queue.enqueue(member.project, Job.Kind.SCORE, Job.Lane.MODEL, parameters, member.user)


def score_project(attempt: Attempt) -> dict[str, Any]:
    project, given = attempt.job.project, attempt.job.parameters
    model = registry.require_runnable(registry.find(project, given.get("model")))
    solutions, labels = Solution.objects.of(project), annotations.current(project)
    if only := given.get("solution"):
        solutions, labels = solutions.filter(pk=only), labels.filter(solution=only)
    scored = score(attempt, model, solutions, "Scoring")
    stored_scores.measure_disputes(project, labels)
    return {"model": model.pk, "scored": scored.now}


class Pasted(BaseModel, extra="forbid"):
    problem: Text = Field(min_length=1, max_length=MAX_PASTED_LENGTH)
    completion: Text | None = Field(default=None, max_length=MAX_PASTED_LENGTH)
    steps: list[Text] | None = Field(default=None, max_length=MAX_STEPS)

    @model_validator(mode="after")
    def _has_one_solution(self) -> "Pasted":
        if (self.completion is None) == (self.steps is None):
            raise ValueError("Give either `completion` or `steps`")
        if sum(map(len, self.steps or ())) > MAX_PASTED_LENGTH:
            raise ValueError(f"The steps should have at most {MAX_PASTED_LENGTH:,} characters")
        return self


class _PastedList(BaseModel):
    solutions: list[Pasted] = Field(min_length=1, max_length=MAX_PASTED)


def start_pasted(member: Membership, model: ModelVersion, solutions: Any) -> Job:
    """Score solutions that are not the project's, and keep the scores with the job alone."""
    checked = validated(_PastedList, {"solutions": solutions}).model_dump(exclude_none=True)
    parameters = {"model": registry.require_runnable(model).pk, **checked}
    return job_queue.enqueue(member.project, Job.Kind.TRY, Job.Lane.MODEL, parameters, member.user)


def score_pasted(attempt: Attempt) -> dict[str, Any]:
    given = attempt.job.parameters
    attempt.advance("Loading the model")
    scorer = registry.scorer(registry.find(attempt.job.project, given["model"]))
    pairs = [(row["problem"], row.get("steps", row.get("completion"))) for row in given["solutions"]]
    results = []
    for result in scorer.stream(pairs):
        results.append({**asdict(result), "step_scores": result.step_scores})
        attempt.advance("Scoring", len(results), len(pairs))
    return {
        "model": given["model"],
        "kind": scorer.kind,
        "max_tokens": scorer.max_tokens,
        "solutions": results,
    }
