"""Opening, following and closing batches."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from pydantic import BaseModel, Field, create_model
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import models
from annotation.api.jobs import STARTED, accepted
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import Operation
from annotation.domain.labeling import batches, statistics
from annotation.domain.labeling.batch_settings import BatchPlan, BatchSettings
from annotation.domain.loop import batch_selection
from annotation.models import Membership, Role
from rewardmodel.core.records import Mode
from rewardmodel.core.validation import Text
from rewardmodel.labels.agreement import Agreement
from rewardmodel.selection.strategies import Strategy


def _may_be_null(settings: type[BatchSettings]) -> dict[str, Any]:
    """The settings' fields as the API takes them, where null stands for the default."""
    return {
        name: (field.annotation, Field(description=field.description))
        if field.is_required()
        else (
            field.annotation | None,  # type: ignore[operator]
            Field(False if field.default is False else None, description=field.description),
        )
        for name, field in settings.model_fields.items()
    }


_BatchOptions: Any = create_model("BatchOptions", **_may_be_null(BatchSettings))


class NewBatch(_BatchOptions, extra="forbid"):
    """What is left out has the default of `stepmark batch`."""

    solutions: list[int] | None = Field(
        default=None, min_length=1, max_length=10_000, description="Pick among these alone, of any split."
    )

    def plan(self) -> BatchPlan:
        within = {"ids": list(map(str, self.solutions))} if self.solutions else None
        return BatchPlan(within=within, **self.model_dump(exclude_none=True, exclude={"solutions"}))


class Batch(BaseModel, from_attributes=True):
    generation: int
    mode: Mode
    strategy: Strategy
    selector: int | None = Field(validation_alias="selector_id")
    seed: int
    overlap: int
    wanted: int = Field(description="Labels.")
    filled: int
    closed: bool
    note: str
    created_at: datetime


class BatchInFull(Batch):
    agreement: Agreement


class Assignees(BaseModel, extra="forbid"):
    assignees: list[Text] = Field(max_length=1000, description="User names. An empty list means everyone.")


class Returned(BaseModel):
    returned: int


def _find(member: Membership, generation: int) -> models.Batch:
    return get_object_or_404(statistics.with_progress(member.project.batches.all()), generation=generation)


@Operation("GET", Role.RESEARCHER, {200: Page[Batch]}, query=Paging)
def list_batches(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the batches."""
    return page(request, query, statistics.with_progress(member.project.batches.all()), Batch.model_validate)


@Operation("POST", Role.RESEARCHER, STARTED, NewBatch)
def open_batch(request: Request, member: Membership, body: NewBatch) -> Response:
    """Open the next batch."""
    return accepted(batch_selection.start(member, body.plan()))


@Operation("POST", Role.RESEARCHER, STARTED, NewBatch)
def preview_batch(request: Request, member: Membership, body: NewBatch) -> Response:
    """Say what a batch would pick."""
    return accepted(batch_selection.start(member, body.plan(), preview=True))


@Operation("GET", Role.RESEARCHER, {200: BatchInFull})
def show_batch(request: Request, member: Membership, generation: int) -> Batch:
    """Give a batch's progress, and how far its labelers agree."""
    batch = _find(member, generation)
    return BatchInFull.model_validate({**vars(batch), "agreement": statistics.batch_agreement(batch)})


@Operation("POST", Role.RESEARCHER, {200: Batch})
def close_batch(request: Request, member: Membership, generation: int) -> Batch:
    """Stop handing out a batch's tasks."""
    batches.set_closed(batch := _find(member, generation), True, member.user)
    return Batch.model_validate(batch)


@Operation("POST", Role.RESEARCHER, {200: Batch})
def reopen_batch(request: Request, member: Membership, generation: int) -> Batch:
    """Hand out a closed batch's tasks again."""
    batches.set_closed(batch := _find(member, generation), False, member.user)
    return Batch.model_validate(batch)


@Operation("POST", Role.RESEARCHER, {200: Assignees}, Assignees)
def assign_batch(request: Request, member: Membership, generation: int, body: Assignees) -> Assignees:
    """Change who gets an open batch's tasks."""
    batches.set_assignees(_find(member, generation), body.assignees, member.user)
    return Assignees(assignees=sorted(set(body.assignees)))


@Operation("POST", Role.RESEARCHER, {200: Returned})
def return_to_pool(request: Request, member: Membership, generation: int) -> Returned:
    """Return a closed batch's unlabelled solutions to the pool."""
    return Returned(returned=batches.return_to_pool(_find(member, generation), member.user))
