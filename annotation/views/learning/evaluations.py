"""A model's report on the test problems: as a page, as JSON and as CSV."""

import json
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.learning import evaluating, registry
from annotation.downloads import attachment
from annotation.models import Evaluation, Membership, Role, Solution
from annotation.views.access import POST, requires
from annotation.views.learning import plots
from rewardmodel.evaluation import notes
from rewardmodel.evaluation.table import to_csv

BREAKDOWNS = {"difficulty": "Difficulty", "subject": "Subject", "data_set": "Data set"}


def _find(member: Membership, evaluation_id: int) -> Evaluation:
    return get_object_or_404(member.project.evaluations, pk=evaluation_id)


@requires(Role.RESEARCHER, POST)
def start(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    project, given = member.project, request.POST
    orm = registry.find(project, given["orm"]) if given.get("orm") else None
    job = evaluating.start(member, registry.find(project, model_id), orm, given.get("reduce", ""))
    return redirect("job", project.slug, job.pk)


def _rejected(member: Membership, report: dict[str, Any]) -> list[dict[str, Any]]:
    rows = report.get("false_positives", {}).get("lowest", [])
    solutions = Solution.objects.of(member.project).in_bulk([row["solution"] for row in rows])
    # A solution that was split again since the report was made may no longer have that step.
    return [{**row, "text": "".join(solutions[row["solution"]].steps[row["step"] :][:1])} for row in rows]


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, evaluation_id: int) -> HttpResponse:
    evaluation = _find(member, evaluation_id)
    report = evaluation.report
    curves = report["best_of_n"]
    methods = [key for key in plots.METHODS if key in curves.get("1", ())]
    context = {
        "evaluation": evaluation,
        "report": report,
        **plots.headline(report),
        "methods": [plots.METHODS[key] for key in methods],
        "by_n": [
            (n, [(row[key], report["intervals"][n][key]) for key in methods]) for n, row in curves.items()
        ],
        "breakdowns": [
            (title, [(group, row, [row.get(key) for key in methods]) for group, row in groups.items()])
            for name, title in BREAKDOWNS.items()
            if (groups := report["breakdowns"].get(name))
        ],
        "notes_on_best_of_n": notes.on_best_of_n(report),
        "notes_on_labels": notes.on_labels(report),
        "curves": plots.best_of_n(report),
        "reliability": plots.reliability(report),
        "rejected": _rejected(member, report),
    }
    return render(request, "learning/evaluation.html", context)


@requires(Role.RESEARCHER)
def as_json(request: HttpRequest, member: Membership, evaluation_id: int) -> HttpResponseBase:
    text = json.dumps(evaluating.document(_find(member, evaluation_id)), indent=2)
    return attachment([text], f"{member.project.slug}-evaluation-{evaluation_id}.json", "application/json")


@requires(Role.RESEARCHER)
def as_csv(request: HttpRequest, member: Membership, evaluation_id: int) -> HttpResponseBase:
    text = to_csv(evaluating.document(_find(member, evaluation_id)))
    return attachment(
        [text], f"{member.project.slug}-evaluation-{evaluation_id}.csv", "text/csv; charset=utf-8"
    )
