"""Scoring solutions that are not the project's. Their scores stay with the job."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

from django.utils import timezone
from pydantic import BaseModel, Field, model_validator

from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import registry, score_sources, scoring, warm_models
from annotation.domain.learning.scoring import ModelChoice
from annotation.models import Job, Membership, ModelVersion
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.validation import MAX_STEPS, Text, validated
from rewardmodel.scoring.scorers import SolutionScorer
from rewardmodel.serving.contracts import MAX_CHARACTERS, MAX_SOLUTIONS, as_json

MAX_PASTED, MAX_PASTED_LENGTH = MAX_SOLUTIONS, MAX_CHARACTERS
# The most that a web request waits for. A small model on a CPU reads it in a few seconds.
SMALL_CHARACTERS = 10_000

Pair = tuple[str, str | Sequence[str]]

# The web server's other threads stay free for labelers.
_waiting_threads = threading.Semaphore(2)
logger = logging.getLogger(__name__)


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


class _Request(ModelChoice):
    solutions: list[Pasted] = Field(min_length=1, max_length=MAX_PASTED)

    def pairs(self) -> list[Pair]:
        return [(row.problem, row.completion or row.steps or []) for row in self.solutions]


def start_pasted(member: Membership, model: ModelVersion, solutions: Any) -> Job:
    """Return a job that is done already if the model is warm, and that waits for a worker if not."""
    request = validated(_Request, {"model": registry.require_runnable(model).pk, "solutions": solutions})
    job = SCORE_PASTED.build(member.project, request, created_by=member.user)
    started = timezone.now()
    if not (result := _at_once(model, request)):
        return job_queue.enqueue(job)
    job.state, job.result, job.attempt = Job.State.DONE, result, 1
    job.started_at, job.finished_at = started, timezone.now()
    job.save()
    return job


def _is_small(pairs: Sequence[Pair]) -> bool:
    characters = sum(len(problem) + len("".join(solution)) for problem, solution in pairs)
    return characters <= SMALL_CHARACTERS


def _at_once(model: ModelVersion, request: _Request) -> Result | None:
    if not _is_small(request.pairs()) or not _waiting_threads.acquire(blocking=False):
        return None
    try:
        if scorer := warm_models.ready(model):
            return _scores(scorer, request, Progress())
        warm_models.warm_up(model)
    except Refusal as refusal:
        # The job tries again, and its page shows the cause.
        logger.info("No quick score from %s: %s", model, refusal)
    finally:
        _waiting_threads.release()
    return None


def scorer_for(attempt: Attempt, model: ModelVersion, pairs: Sequence[Pair]) -> SolutionScorer:
    """For a few solutions, a model that this machine is warming anyway is not loaded a second time."""
    attempt.advance("Loading the model")
    warm = warm_models.ready(model, wait=True) if _is_small(pairs) else None
    return warm or score_sources.of(model).load()


def about(model: int | None, scorer: SolutionScorer) -> Result:
    return {"model": model, "kind": scorer.kind, "max_tokens": scorer.max_tokens}


def _scores(scorer: SolutionScorer, request: _Request, progress: Progress) -> Result:
    results = []
    for result in scorer.stream(request.pairs()):
        results.append(as_json(result))
        progress.advance("Scoring", len(results), len(request.solutions))
    return {**about(request.model, scorer), "solutions": results}


def _score(attempt: Attempt, request: _Request) -> Result:
    model = registry.find(attempt.job.project, request.model)
    return _scores(scorer_for(attempt, model, request.pairs()), request, attempt)


SCORE_PASTED = JobType(
    "try",
    "Score pasted solutions",
    _Request,
    _score,
    scoring.lane_of_model,
    form="try",
    links=(
        Link("Edit and try again", "try", query="again={job}"),
        Link("See model {model}", "model", "model"),
    ),
    result_template="learning/pasted_scores.html",
)
