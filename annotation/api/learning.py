"""Training, scoring and evaluating. Each is a job, since the web process loads no model."""

from typing import Any

from django.http import HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404
from pydantic import BaseModel
from rest_framework.decorators import parser_classes
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.access import requires
from annotation.api.jobs import accepted
from annotation.domain import evaluating, registry, scoring, training
from annotation.downloads import attachment
from annotation.models import Membership, ModelVersion, Role
from rewardmodel.errors import Refusal
from rewardmodel.validation import validated


class _Scoring(BaseModel, extra="forbid"):
    model: int | str | None = None
    solutions: list[Any] | None = None


class _Evaluating(BaseModel, extra="forbid"):
    model: int | str | None = None
    orm: int | None = None
    reduce: str | None = None


def _body(model: ModelVersion) -> dict[str, Any]:
    return {
        "model": model.pk,
        "kind": model.kind,
        "origin": model.origin,
        "base": model.base,
        "promoted": model.pk == model.project.promoted_model_id,
        "snapshot": model.snapshot and {"sha256": model.snapshot.sha256, **model.snapshot.counts},
        "settings": model.training_settings if model.snapshot else None,
        "metrics": model.metrics,
        "created_at": model.created_at,
    }


def _recipe(data: Any) -> training.Recipe:
    if isinstance(data, QueryDict):
        many = {setting.name for setting in training.Recipe.described() if setting.many}
        data = {
            key: values if key in many else values[-1] for key, values in data.lists() if key != "math_text"
        }
    if not isinstance(data, dict):
        raise Refusal("The body should be an object of settings.")
    return training.Recipe(**data)


@requires(Role.RESEARCHER, "GET", "POST")
@parser_classes([JSONParser, MultiPartParser])
def models(request: Request, member: Membership) -> Response:
    project = member.project
    if request.method == "GET":
        return Response(
            [_body(row) for row in project.model_versions.select_related("snapshot").order_by("pk")]
        )
    return accepted(
        training.start(project, _recipe(request.data), None, member.user, request.FILES.get("math_text"))
    )


@requires(Role.RESEARCHER, "GET")
def model(request: Request, member: Membership, model_id: int) -> Response:
    found = registry.find(member.project, model_id)
    evaluations = list(found.evaluations.order_by("pk").values_list("pk", flat=True))
    return Response(_body(found) | {"losses": found.losses, "evaluations": evaluations})


@requires(Role.RESEARCHER, "POST")
def promote(request: Request, member: Membership, model_id: int) -> Response:
    found = registry.find(member.project, model_id)
    registry.promote(found)
    return Response(_body(found))


@requires(Role.RESEARCHER, "POST")
def roll_back(request: Request, member: Membership, model_id: int) -> Response:
    return Response(_body(registry.roll_back(registry.find(member.project, model_id))))


@requires(Role.RESEARCHER, "GET")
def download(request: Request, member: Membership, model_id: int) -> HttpResponseBase:
    name, archive = registry.archive(registry.find(member.project, model_id))
    return attachment(archive, name, "application/zip")


@requires(Role.RESEARCHER, "POST")
def score(request: Request, member: Membership) -> Response:
    asked = validated(_Scoring, request.data)
    found = registry.find(member.project, asked.model)
    if asked.solutions is None:
        return accepted(scoring.start(member, found))
    return accepted(scoring.start_pasted(member, found, asked.solutions))


@requires(Role.RESEARCHER, "POST")
def evaluate(request: Request, member: Membership) -> Response:
    asked, project = validated(_Evaluating, request.data), member.project
    orm = registry.find(project, asked.orm) if asked.orm else None
    return accepted(evaluating.start(member, registry.find(project, asked.model), orm, asked.reduce or ""))


@requires(Role.RESEARCHER, "GET")
def evaluation(request: Request, member: Membership, evaluation_id: int) -> Response:
    return Response(evaluating.document(get_object_or_404(member.project.evaluations, pk=evaluation_id)))
