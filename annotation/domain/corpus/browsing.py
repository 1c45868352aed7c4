"""Searching and filtering a project's problems, solutions and labels. An empty filter matches all."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from annotation.domain.corpus import annotations, stored_scores
from annotation.models import Annotation, Problem, Project, Solution

Filters = Mapping[str, Any]


def _exact(filters: Filters, **lookups: str) -> Q:
    return Q(
        **{lookup: filters[name] for name, lookup in lookups.items() if filters.get(name) not in (None, "")}
    )


def _as_stored(text: str) -> str:
    """Steps are stored as JSON, where a backslash or a quote is escaped."""
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _row_ids(ids: list[str]) -> list[int]:
    return [int(id_) for id_ in ids if id_.isdecimal() and len(id_) < 19]


def problems(project: Project, filters: Filters) -> QuerySet[Problem]:
    rows = Problem.objects.of(project).filter(_exact(filters, split="split"))
    if text := filters.get("q"):
        rows = rows.filter(Q(text__icontains=text) | Q(answer__iexact=text))
    if ids := filters.get("ids"):
        rows = rows.filter(pk__in=_row_ids(ids))
    return rows.order_by("pk")


def solutions(project: Project, filters: Filters) -> QuerySet[Solution]:
    exact = _exact(filters, split="problem__split", grade="grade", generator="generator", problem="problem")
    rows = Solution.objects.of(project).filter(exact)
    if text := filters.get("q"):
        rows = rows.filter(Q(problem__text__icontains=text) | Q(steps__icontains=_as_stored(text)))
    if ids := filters.get("ids"):
        rows = rows.filter(pk__in=_row_ids(ids))
    if own_ids := filters.get("own_ids"):
        rows = rows.filter(
            external_id__in=[*own_ids, *(int(id_) for id_ in own_ids if re.fullmatch(r"-?\d{1,40}", id_))]
        )
    if generation := filters.get("generation"):
        rows = rows.filter(
            pk__in=project.batches.filter(generation=generation).values("slots__task__solution")
        )
    if "labels" in filters:
        rows = rows.filter(pk__in=labels(project, filters["labels"]).values("solution"))
    if labelled := filters.get("labelled"):
        rows = rows.filter(is_labelled(project) if labelled == "yes" else ~is_labelled(project))
    return rows.order_by("pk")


def with_scores(project: Project, rows: QuerySet[Solution]) -> QuerySet[Solution]:
    """With their problems, and a `score` if the project has a model."""
    rows, model = rows.select_related("problem"), stored_scores.default_model(project)
    return (
        rows.annotate(score=Subquery(model.scores.filter(solution=OuterRef("pk")).values("score")))
        if model
        else rows
    )


def is_labelled(project: Project) -> Exists:
    by_people = Annotation.objects.of(project).exclude(source=Annotation.Source.MODEL)
    return Exists(by_people.filter(solution=Coalesce(OuterRef("duplicate_of"), OuterRef("pk"))))


def labels(project: Project, filters: Filters) -> QuerySet[Annotation]:
    exact = _exact(
        filters,
        labeler="member",
        solution="solution",
        generation="generation",
        finish_reason="finish_reason",
        source="source",
        kind="kind",
        split="solution__problem__split",
    )
    rows = annotations.current(project).filter(exact)
    if text := filters.get("q"):
        in_steps = Q(solution__steps__icontains=_as_stored(text)) | Q(notes__icontains=_as_stored(text))
        rows = rows.filter(in_steps | Q(solution__problem__text__icontains=text) | Q(comment__icontains=text))
    return rows.order_by("-pk")
