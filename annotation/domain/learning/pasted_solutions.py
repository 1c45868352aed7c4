"""Scoring solutions that are not the project's. Their scores stay with the job."""

from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, Field, model_validator

from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import registry, score_sources, scoring
from annotation.domain.learning.scoring import ModelChoice
from annotation.models import Job, Membership, ModelVersion
from rewardmodel.core.validation import MAX_STEPS, Text, validated

MAX_PASTED = 1000


MAX_PASTED_LENGTH = 200_000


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


def start_pasted(member: Membership, model: ModelVersion, solutions: Any) -> Job:
    request = validated(_Request, {"model": registry.require_runnable(model).pk, "solutions": solutions})
    return SCORE_PASTED.enqueue(member.project, request, member.user)


def _score(attempt: Attempt, request: _Request) -> Result:
    attempt.advance("Loading the model")
    scorer = score_sources.of(registry.find(attempt.job.project, request.model)).load()
    pairs = [(row.problem, row.completion or row.steps or []) for row in request.solutions]
    results = []
    for result in scorer.stream(pairs):
        results.append({**asdict(result), "step_scores": result.step_scores})
        attempt.advance("Scoring", len(results), len(pairs))
    return {
        "model": request.model,
        "kind": scorer.kind,
        "max_tokens": scorer.max_tokens,
        "solutions": results,
    }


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
