"""Where a project stands, and what has been measured in it."""

from datetime import datetime
from typing import Any, cast

from django.shortcuts import get_object_or_404
from pydantic import BaseModel, Field, RootModel
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import models
from annotation.api.jobs import STARTED, accepted
from annotation.api.limits import Page, Paging, page
from annotation.api.routing import Operation
from annotation.domain.learning import evaluating, registry
from annotation.domain.loop import overview, studying
from annotation.models import Membership, Role, User
from rewardmodel.scoring.scores import Reduce


class Project(BaseModel):
    project: str
    name: str
    role: Role


class ProjectStatus(RootModel[overview.Status]):
    pass


class Report(RootModel[dict[str, Any]]):
    pass


class NewEvaluation(BaseModel, extra="forbid"):
    model: int | str | None = Field(default=None, description="Default: the promoted model.")
    orm: int | None = Field(default=None, description="To stand beside it. Default: the newest.")
    reduce: Reduce | None = None


class Evaluation(BaseModel):
    evaluation: int
    model: int
    created_at: datetime


class Study(BaseModel):
    study: int
    name: str
    created_at: datetime


@Operation("GET", None, {200: Page[Project]}, query=Paging)
def list_projects(request: Request, query: Paging) -> BaseModel:
    """List your projects."""
    rows = cast(User, request.user).memberships.filter(active=True).select_related("project")
    return page(
        request, query, rows, lambda m: Project(project=m.project.slug, name=m.project.name, role=m.role)
    )


@Operation("GET", Role.RESEARCHER, {200: ProjectStatus})
def show_status(request: Request, member: Membership) -> ProjectStatus:
    """Count what a project holds, and say what to do next."""
    return ProjectStatus(overview.status(member.project))


@Operation("GET", Role.RESEARCHER, {200: Page[Evaluation]}, query=Paging)
def list_evaluations(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the evaluations."""

    def show(row: models.Evaluation) -> Evaluation:
        return Evaluation(evaluation=row.pk, model=row.model_id, created_at=row.created_at)

    return page(request, query, member.project.evaluations.defer("report"), show)


@Operation("POST", Role.RESEARCHER, STARTED, NewEvaluation)
def evaluate(request: Request, member: Membership, body: NewEvaluation) -> Response:
    """Measure a model on the test problems.

    The job's `result.evaluation` is the report's id.
    """
    project = member.project
    orm = registry.find(project, body.orm) if body.orm else None
    return accepted(evaluating.start(member, registry.find(project, body.model), orm, body.reduce or ""))


@Operation("GET", Role.RESEARCHER, {200: Report})
def show_evaluation(request: Request, member: Membership, evaluation_id: int) -> Report:
    """Give an evaluation's report."""
    return Report(evaluating.document(get_object_or_404(member.project.evaluations, pk=evaluation_id)))


@Operation("GET", Role.RESEARCHER, {200: Page[Study]}, query=Paging)
def list_studies(request: Request, member: Membership, query: Paging) -> BaseModel:
    """List the finished studies."""
    rows = member.project.studies.defer("report", "figure", "table")
    return page(
        request, query, rows, lambda row: Study(study=row.pk, name=row.name, created_at=row.created_at)
    )


@Operation("POST", Role.RESEARCHER, STARTED, studying.Experiment)
def start_study(request: Request, member: Membership, body: studying.Experiment) -> Response:
    """Run one of the paper's experiments.

    The job's `result.study` is the report's id.
    """
    return accepted(studying.start(member, body))


@Operation("GET", Role.RESEARCHER, {200: Report})
def show_study(request: Request, member: Membership, study_id: int) -> Report:
    """Give a study's report."""
    return Report(get_object_or_404(member.project.studies, pk=study_id).report)
