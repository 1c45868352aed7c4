"""Taking and answering tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast
from uuid import UUID

from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.limits import LABEL
from annotation.api.routing import Operation
from annotation.domain.core import permissions
from annotation.domain.core.errors import Forbidden
from annotation.domain.generation import candidates
from annotation.domain.labeling import leasing, offers, submitting
from annotation.domain.labeling.transcripts import Transcript
from annotation.models import Lease, Membership, Role, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Mode
from rewardmodel.core.validation import storable
from rewardmodel.labels.submissions import Submission
from rewardmodel.text.conversations import Turn

on_a_lease = partial(Operation, "POST", None, unchecked=True, rate=LABEL)


class Suggestion(BaseModel):
    first_error: int | None = Field(description="The step's index, from 0, or null for none.")
    reasons: str


class ContextTurn(BaseModel):
    role: str = Field(description="system, tools (their definitions), user, tool, or thinking (the agent's).")
    text: str
    before_step: int = Field(
        description="The index of the step that it comes before, or the number of steps."
    )
    tool: str = Field(default="", description="Which tool gave it, if that is known.")


class Task(BaseModel):
    lease: UUID
    problem: str
    answer: str | None
    steps: list[str]
    mode: Mode
    thinking: str = ""
    fresh: bool = Field(default=False, description="Whether more candidates can be asked for.")
    alternatives: list[list[str]] = Field(default=[], description="For each step.")
    paths: list[list[str]] = Field(default=[], description="In phase 1, the solutions that give candidates.")
    suggestion: Suggestion | None = Field(
        default=None,
        description="A judge's verdict, if the task shows one.",
        exclude_if=lambda given: not given,
    )
    context: list[ContextTurn] = Field(default=[], description="A conversation's turns that are not rated.")
    tags: list[str] = Field(default=[], description="The kinds of error to choose from, for a negative step.")
    requires_tag: bool = False
    requires_corrected_step: bool = False


class Receipt(BaseModel):
    counted: bool = Field(description="False for a late answer whose slot someone else has filled.")
    ignored_keys: list[str] = Field(default=[], description="Keys of the body that mean nothing here.")


def _lease(request: Request, lease_id: UUID) -> Lease:
    return permissions.own_lease(cast(User, request.user), lease_id)


def _context(transcript: Transcript) -> Iterator[ContextTurn]:
    def given(turns: list[Turn], place: int) -> list[ContextTurn]:
        return [ContextTurn(role=t.role, text=t.text, before_step=place, tool=t.tool) for t in turns]

    yield from given(transcript.setup, 0)
    for place, step in enumerate(transcript.steps):
        yield from given(step.context, place)
        if step.turn.thinking:
            yield ContextTurn(role="thinking", text=step.turn.thinking, before_step=place)
    yield from given(transcript.ending, len(transcript.steps))


def _task(lease: Lease) -> Task:
    question = offers.question(lease)
    offer = question.offer
    task = Task(lease=lease.pk, problem=question.problem, answer=question.answer, steps=[], mode=offer.mode)
    task.fresh = question.has_fresh
    task.suggestion = Suggestion(**question.suggestion._asdict()) if question.suggestion else None
    if offer.mode is Mode.PHASE_1:
        task.paths = list(map(list, offer.all_paths))
        return task
    task.steps, task.thinking = list(offer.paths[0]), question.thinking
    task.context = list(_context(question.transcript)) if question.transcript else []
    task.tags = list(offer.tagging.tags)
    task.requires_tag = offer.tagging.requires_tag and bool(task.tags)
    task.requires_corrected_step = offer.tagging.requires_corrected_step
    if len(offer.all_paths) > 1:
        task.alternatives = [offer.candidates(task.steps[:place])[1:] for place in range(len(task.steps))]
    return task


@contextmanager
def _naming_ignored_keys(request: Request, shape: type[BaseModel]) -> Iterator[dict[str, list[str]]]:
    """Give what a reply adds about keys that `shape` lacks, and name them in a refusal too.

    Released clients may send keys of their own, so these routes cannot refuse them as the others do.
    """
    body = request.data if isinstance(request.data, dict) else {}
    ignores = Submission.ignores if shape is Submission else lambda key, _: key not in shape.model_fields
    ignored = [storable(key) for key, value in body.items() if ignores(key, value)]
    try:
        yield {"ignored_keys": ignored} if ignored else {}
    except Refusal as refusal:
        if ignored:
            names = ", ".join(f"`{key}`" for key in ignored)
            refusal.args = (f"{str(refusal).removesuffix('.')}. These keys were ignored: {names}.",)
        raise


def _answer(request: Request, lease: Lease, store: Callable[[Lease, Any], submitting.Receipt]) -> Response:
    with _naming_ignored_keys(request, Submission) as ignored:
        receipt = store(lease, request.data)
    return Response({"counted": receipt.counted, **ignored}, status=201 if receipt.created else 200)


@Operation("POST", Role.LABELER, {200: Task, 204: None}, rate=LABEL)
def next_task(request: Request, member: Membership) -> Response:
    """Take a task.

    It is the same one until it is submitted. With nothing free the answer is 204, with `Retry-After` if
    others hold tasks.
    """
    taken = leasing.take(member)
    if isinstance(taken, Lease):
        return Response(_task(taken).model_dump(mode="json", exclude_defaults=True))
    if taken.barred:
        raise Forbidden(taken.why)
    return Response(status=204, headers={"Retry-After": str(taken.retry_after)} if taken.retry_after else {})


@on_a_lease({201: Receipt, 200: Receipt}, Submission)
def submit(request: Request, lease_id: UUID) -> Response:
    """Answer a task.

    `{"ratings": [1, 0, -1]}` is enough. The same body again gets 200, and a different one 409.
    Beside it, `"tags": [[], [], ["arithmetic"]]` and `"corrected_steps": [null, null, "…"]` say what kind of
    error a negative step is, and what it should have been.
    """
    return _answer(request, _lease(request, lease_id), submitting.submit)


@on_a_lease({201: Receipt, 200: Receipt}, Submission)
def correct(request: Request, lease_id: UUID) -> Response:
    """Replace a recent answer."""
    return _answer(request, _lease(request, lease_id), submitting.correct)


@on_a_lease({204: None})
def skip(request: Request, lease_id: UUID) -> Response:
    """Give a task back."""
    leasing.skip(_lease(request, lease_id))
    return Response(status=204)


@on_a_lease({200: dict}, candidates.Place)
def ask_for_candidates(request: Request, lease_id: UUID) -> Response:
    """Ask for fresh candidates.

    Gives the `candidates` that follow those at the indices in `path`, and the `state` of the fresh ones:
    coming, done or failed.
    """
    lease = _lease(request, lease_id)
    with _naming_ignored_keys(request, candidates.Place) as ignored:
        return Response(candidates.ask(lease, request.data) | ignored)
