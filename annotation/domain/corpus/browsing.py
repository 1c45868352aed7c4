"""Searching and filtering a project's problems, solutions and labels. An empty filter matches all."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from django.db.models import Exists, F, OrderBy, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from annotation.domain.corpus import annotations, stored_scores, verdicts
from annotation.models import Annotation, Problem, Project, Score, Solution

Filters = Mapping[str, Any]


class Order(NamedTuple):
    label: str
    by: tuple[OrderBy, ...]


_HIGHEST_SCORE = F("score").desc(nulls_last=True)
ORDERS = {
    "score": Order("Highest score", (_HIGHEST_SCORE,)),
    "lowest-score": Order("Lowest score", (F("score").asc(nulls_last=True),)),
    "doubt": Order("Most doubt", (F("doubt").desc(nulls_last=True),)),
    # Backwards in the alphabet, the grades are wrong, undecided and correct.
    "grade": Order("Wrong answers, by score", (F("grade").desc(), _HIGHEST_SCORE)),
}

VERDICTS = {"error": "An error", "clean": "No error", "any": "Either", "none": "None yet"}
AGREEMENTS = {
    "judges-agree": "Judges all agree",
    "judges-differ": "Judges differ",
    "people-agree": "With people",
    "people-differ": "Not with people",
}
# The filters that go by what a model or a judge says.
BY_MODELS = {"min_score", "max_score", "min_doubt", "judge", "verdict", "agreement", "accepted"}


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
    if tag := filters.get("tag"):
        rows = rows.filter(pk__in=labels(project, {"tag": tag}).values("solution"))
    if labelled := filters.get("labelled"):
        rows = rows.filter(is_labelled(project) if labelled == "yes" else ~is_labelled(project))
    if bounds := _exact(
        filters, min_score="score__gte", max_score="score__lte", min_doubt="uncertainty__gte"
    ):
        scores = Score.objects.filter(bounds, model=stored_scores.default_model(project))
        rows = rows.filter(pk__in=scores.values("solution"))
    return rows.filter(*_by_judges(project, filters)).order_by("pk")


def _by_judges(project: Project, filters: Filters) -> Iterator[Q]:
    """A verdict filter matches where the named judge, or else any of the panel, gives that verdict."""

    def among(labels: QuerySet[Any], wanted: bool = True) -> Q:
        ids = labels.values("solution")
        found = Q(pk__in=ids) | Q(duplicate_of__in=ids)
        return found if wanted else ~found

    judge, verdict, agreement = (filters.get(name) for name in ("judge", "verdict", "agreement"))
    if accepted := filters.get("accepted"):
        yield among(verdicts.accepted(project), accepted == "yes")
    if not (judge or verdict or agreement):
        return
    panel = verdicts.panel(project)
    theirs = verdicts.of(project, [judge] if judge else panel)
    given = theirs.filter(first_error__isnull=verdict == "clean") if verdict in ("error", "clean") else theirs
    yield among(given, verdict != "none")
    if agreement in ("judges-agree", "judges-differ"):
        yield among(verdicts.split_on(verdicts.of(project, panel), agreement == "judges-differ"))
    elif agreement:
        differing = verdicts.against_people(project, theirs, differ=True)
        yield among(differing, agreement == "people-differ")
        if agreement == "people-agree":
            yield among(verdicts.against_people(project, theirs, differ=False))


def with_scores(project: Project, rows: QuerySet[Solution], order: str = "") -> QuerySet[Solution]:
    """Add the problems, and each `score` and `doubt` from the project's model. `order` is in `ORDERS`."""
    rows, model = rows.select_related("problem"), stored_scores.default_model(project)
    own = Score.objects.filter(model=model, solution=OuterRef("pk"))
    rows = rows.annotate(score=Subquery(own.values("score")), doubt=Subquery(own.values("uncertainty")))
    return rows.order_by(*ORDERS[order].by, "pk") if order else rows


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
    if tag := filters.get("tag"):
        # The quotes make it a whole tag, and the first condition lets a partial index find the rows.
        rows = rows.filter(tags__isnull=False, tags__icontains=f'"{_as_stored(tag)}"')
    if text := filters.get("q"):
        in_steps = Q(solution__steps__icontains=_as_stored(text)) | Q(notes__icontains=_as_stored(text))
        in_steps |= Q(corrected_steps__icontains=_as_stored(text))
        rows = rows.filter(in_steps | Q(solution__problem__text__icontains=text) | Q(comment__icontains=text))
    return rows.order_by("-pk")
