"""Sampling solutions to a new problem, and ranking them by a model. They stay with the job."""

from pydantic import BaseModel, Field

from annotation.domain.core import generators
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.learning import pasted_solutions, registry, scoring
from annotation.domain.learning.scoring import ModelChoice
from annotation.models import Job, Membership, ModelVersion, Project
from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import Text
from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Reply
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.serving.contracts import as_json
from rewardmodel.text.answers import final_answer

MAX_N, DEFAULT_N = 64, 8


class NewProblem(BaseModel, extra="forbid"):
    problem: Text = Field(min_length=1, max_length=pasted_solutions.MAX_PASTED_LENGTH)
    n: int = Field(default=DEFAULT_N, ge=1, le=MAX_N, description="How many solutions to sample.")


class _Request(ModelChoice):
    problem: str
    n: int
    generator: GeneratorSettings


def start(member: Membership, model: ModelVersion, new: NewProblem) -> Job:
    """Queue the sampling, from the generator that last sampled for the project."""
    project = member.project
    generator = generators.of(project)
    generators.require_allowed(project, generator)
    request = _Request(model=registry.require_runnable(model).pk, generator=generator, **new.model_dump())
    return SAMPLE_AND_RANK.enqueue(project, request, member.user)


def _lane(project: Project, request: _Request) -> Job.Lane:
    lanes = (generators.lane(request.generator), scoring.lane_of_model(project, request))
    return Job.Lane.MODEL if Job.Lane.MODEL in lanes else Job.Lane.SERVER


def _sample(attempt: Attempt, request: _Request) -> list[Reply]:
    attempt.advance("Sampling", 0, request.n)
    # The job's number seeds it, so that asking again gives other solutions.
    asked = prompts.solve(request.generator, None, request.problem, request.n, first=attempt.job.pk)
    replies: list[Reply] = []
    for _, part in generators.start(attempt.job.project, request.generator, log=attempt.log).generate(
        [asked]
    ):
        replies += part
        attempt.advance("Sampling", len(replies), request.n)
    if refusals := [reply.refusal for reply in replies if reply.refusal]:
        if len(refusals) == len(replies):
            raise Refusal(refusals[0])
        attempt.log(f"Not all were sampled. {refusals[0]}")
    return [reply for reply in replies if not reply.refusal]


def _sample_and_rank(attempt: Attempt, request: _Request) -> Result:
    project, replies = attempt.job.project, _sample(attempt, request)
    whole = [reply for reply in replies if not reply.truncated]
    if not whole:
        raise Refusal(
            f"Every sample was cut off at {request.generator.max_tokens:,} tokens, so none can be scored. "
            "Sample for the project with more new tokens first."
        )
    texts = [f"<think>{r.thinking}</think>{r.text}" if r.thinking else r.text for r in whole]
    pairs = [(request.problem, text) for text in texts]
    scorer = pasted_solutions.scorer_for(attempt, registry.find(project, request.model), pairs)
    rows = []
    for text, result in zip(texts, scorer.stream(pairs), strict=True):
        rows.append(
            {"completion": text, "answer": final_answer(text, project.answer_marker), **as_json(result)}
        )
        attempt.advance("Scoring", len(rows), len(texts))
    # As in best-of-N, a solution without an answer cannot win.
    rows.sort(key=lambda row: (row["score"] is None, not row["answer"], -(row["score"] or 0)))
    about = pasted_solutions.about(request.model, scorer)
    return {**about, "solutions": rows, "truncated": len(replies) - len(whole)}


SAMPLE_AND_RANK = JobType(
    "best-of-n",
    "Sample and rank",
    _Request,
    _sample_and_rank,
    _lane,
    form="try",
    links=(
        Link("Edit and try again", "try", query="again={job}"),
        Link("See model {model}", "model", "model"),
    ),
    result_template="learning/ranked_samples.html",
)
