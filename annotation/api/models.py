"""Training and scoring. Each is a job, since the web process loads no model."""

from datetime import datetime
from typing import Any, Self

from django.http import HttpResponseBase
from pydantic import BaseModel, Field, model_validator
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import downloads
from annotation.api.batches import NewBatch
from annotation.api.jobs import STARTED, accepted
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import FILE, Operation
from annotation.domain.generation import best_of_n
from annotation.domain.labeling import batches
from annotation.domain.learning import pasted_solutions, promotion, registry, scoring, training
from annotation.domain.learning.training import Recipe
from annotation.domain.loop import retraining
from annotation.models import Membership, ModelVersion, Role
from rewardmodel.core.records import Kind


class Model(BaseModel):
    model: int
    kind: Kind
    origin: ModelVersion.Origin
    base: str
    promoted: bool
    snapshot: dict[str, Any] | None = Field(description="The hash and the counts of what it learnt from.")
    settings: dict[str, Any] | None
    metrics: dict[str, Any]
    created_at: datetime


class ModelInFull(Model):
    losses: list[float]
    evaluations: list[int]


class Retraining(BaseModel, extra="forbid"):
    training: Recipe = Recipe()
    batch: NewBatch | None = Field(
        default=None, description="Default: the size, mode and overlap of the last."
    )


class Scoring(BaseModel, extra="forbid"):
    model: int | str | None = Field(default=None, description="Default: the promoted model.")
    solutions: list[pasted_solutions.Pasted] | None = Field(
        default=None, description="Default: the project's own."
    )
    sample: best_of_n.NewProblem | None = Field(
        default=None, description="In place of `solutions`: sample some from the project's generator."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.sample and self.solutions is not None:
            raise ValueError("Give `solutions` or `sample`, and not both")
        return self


def _model(model: ModelVersion) -> Model:
    return Model(
        model=model.pk,
        kind=Kind(model.kind),
        origin=ModelVersion.Origin(model.origin),
        base=model.base,
        promoted=model.pk == model.project.promoted_model_id,
        snapshot={"sha256": model.snapshot.sha256, **model.snapshot.counts} if model.snapshot else None,
        settings=model.training_settings if model.snapshot else None,
        metrics=model.metrics,
        created_at=model.created_at,
    )


@Operation("GET", Role.RESEARCHER, {200: Page[Model]}, query=Paging)
def list_models(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the models."""
    return page(request, query, member.project.model_versions.select_related("snapshot"), _model)


@Operation("POST", Role.RESEARCHER, STARTED, Recipe, file="math_text")
def train(request: Request, member: Membership, body: Recipe) -> Response:
    """Train a model."""
    return accepted(training.start(member.project, body, member.user, request.FILES.get("math_text")))


@Operation("POST", Role.RESEARCHER, STARTED, Retraining)
def retrain(request: Request, member: Membership, body: Retraining) -> Response:
    """Train a model, score the pool, and open the next batch."""
    project = member.project
    plan = body.batch.plan() if body.batch else batches.like_the_last(project)
    return accepted(retraining.start(project, body.training, plan, member.user))


@Operation("GET", Role.RESEARCHER, {200: ModelInFull})
def show_model(request: Request, member: Membership, model_id: int) -> Model:
    """Describe a model."""
    found = registry.find(member.project, model_id)
    evaluations = list(found.evaluations.order_by("pk").values_list("pk", flat=True))
    return ModelInFull(**dict(_model(found)), losses=found.losses, evaluations=evaluations)


@Operation("POST", Role.RESEARCHER, {200: Model})
def promote(request: Request, member: Membership, model_id: int) -> Model:
    """Let a model pick the batches."""
    found = registry.find(member.project, model_id)
    promotion.promote_by_hand(found, member.user)
    return _model(found)


@Operation("POST", Role.RESEARCHER, {200: Model})
def roll_back(request: Request, member: Membership, model_id: int) -> Model:
    """Undo a promotion.

    Gives the model that takes over again.
    """
    return _model(promotion.roll_back(registry.find(member.project, model_id), member.user))


@Operation("GET", Role.RESEARCHER, {200: FILE})
def download_model(request: Request, member: Membership, model_id: int) -> HttpResponseBase:
    """Download a model's folder as a zip file."""
    return downloads.model(member, model_id)


@Operation("POST", Role.RESEARCHER, STARTED, Scoring)
def score(request: Request, member: Membership, body: Scoring) -> Response:
    """Score solutions.

    The scores of those that are sent come in the job's `result.solutions`, as do those that are sampled,
    the best first. For a few solutions and a warm model, the job is done already.
    """
    found = registry.find(member.project, body.model)
    if body.sample:
        return accepted(best_of_n.start(member, found, body.sample))
    if body.solutions is None:
        return accepted(scoring.start(member, found))
    return accepted(pasted_solutions.start_pasted(member, found, body.solutions))
