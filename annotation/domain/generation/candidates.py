"""Fresh candidates for a step, sampled while the labeler works on."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db import transaction
from pydantic import BaseModel, Field, NonNegativeInt

from annotation.domain.core import generators
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Result
from annotation.domain.labeling import leasing, offers
from annotation.models import Job, Lease
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode
from rewardmodel.core.validation import MAX_STEPS, digest, validated
from rewardmodel.generators import prompts
from rewardmodel.labels.submissions import MAX_CANDIDATES, Offer

SECONDS = 60.0
MOST_REQUESTS = 100


class State(StrEnum):
    COMING = "coming"
    DONE = "done"
    FAILED = "failed"


class Place(BaseModel):
    path: list[NonNegativeInt] = Field(max_length=MAX_STEPS)
    """The index of the candidate that was taken at each earlier step."""


class _Request(BaseModel):
    lease: UUID
    prefix: list[str]


def _prefix(offer: Offer, path: Sequence[int]) -> list[str]:
    prefix: list[str] = []
    for index in path:
        texts = offer.candidates(prefix)[: None if offer.mode is Mode.PHASE_1 else 1]
        if index >= len(texts):
            raise Refusal(f"Step {len(prefix) + 1} has no candidate {index}.")
        prefix.append(texts[index])
    return prefix


@transaction.atomic
def ask(lease: Lease, data: Any) -> dict[str, Any]:
    """Start sampling at a place unless that was done, and say how it stands. It never waits."""
    path = validated(Place, data).path
    leasing.lock_lease(lease)
    question = offers.question(lease)
    if not question.has_fresh:
        raise Refusal("This task has no fresh candidates.")
    prefix, project = _prefix(question.offer, path), lease.member.project
    texts, place = question.offer.candidates(prefix), digest(prefix)
    room = 0 < len(texts) < MAX_CANDIDATES and len(lease.requests) < MOST_REQUESTS
    if place not in lease.requests and room and lease.state != Lease.State.SUBMITTED:
        lease.requests[place] = SAMPLE_CANDIDATES.enqueue(project, _Request(lease=lease.pk, prefix=prefix)).pk
        lease.save(update_fields=["requests"])
    job = project.jobs.filter(pk=lease.requests.get(place, 0)).first()
    state = (
        State.DONE if not job or job.state == Job.State.DONE else State.COMING if job.active else State.FAILED
    )
    return {"state": state, "candidates": texts}


def _sample(attempt: Attempt, wanted_at: _Request) -> Result:
    project, prefix = attempt.job.project, wanted_at.prefix
    lease = Lease.objects.get(pk=wanted_at.lease)
    if lease.state != Lease.State.ACTIVE:
        attempt.nothing_to_do("The task is no longer in the labeler's hands.")
        return {}
    question, settings = offers.question(lease), generators.of(project)
    settings = settings.but(
        timeout=min(settings.timeout, SECONDS), seed=prompts.seed(settings.seed, lease.task_id)
    )
    wanted = MAX_CANDIDATES - len(question.offer.candidates(prefix))
    request = prompts.solve(settings, None, question.problem, max(1, wanted), prefix)
    paths = []
    for _, replies in generators.start(project, settings, patient=False).generate([request]):
        attempt.advance("Sampling")
        for reply in replies:
            steps = project.splitter.split(prompts.after(prefix, reply.text)).steps
            if question.offer.mode is Mode.PHASE_1:
                # The labeler may follow it to its end, so it must have one.
                steps = [] if reply.truncated or len(prefix + steps) > MAX_STEPS else steps
            else:
                steps = steps[:-1][:1] if reply.truncated else steps[:1]
            paths += [prefix + steps] if steps else []
    with attempt.writing():
        leasing.lock_lease(lease)
        if lease.state != Lease.State.SUBMITTED:
            lease.fresh_paths += paths
            lease.save(update_fields=["fresh_paths"])
    return {"candidates": len(paths)}


SAMPLE_CANDIDATES = JobType("candidates", "Sample candidates", _Request, _sample, Job.Lane.OPEN)
