"""The registry: a project's models, one by one and side by side."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from annotation import downloads
from annotation.domain.jobs import job_queue
from annotation.domain.learning import promotion, registry, training
from annotation.forms.learning import EvaluateForm
from annotation.models import Job, Membership, ModelVersion, Role
from annotation.views.access import POST, page_of, requires
from annotation.views.learning import plots
from rewardmodel.training.settings import Preset

MAX_COMPARED = 4
OF_ONE_PRESET = {"heads": Preset.QUICK, "lora_rank": Preset.LORA}


def _latest_report(model: ModelVersion) -> dict[str, Any]:
    evaluation = model.evaluations.order_by("pk").last()
    return {
        "model": model,
        "evaluation": evaluation,
        **(plots.headline(evaluation.report) if evaluation else {}),
    }


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (", ".join(value) if isinstance(value, list) else "" if value is None else str(value)) or "–"


def _applies(name: str, model: ModelVersion) -> bool:
    preset = model.training_settings.get("preset")
    return bool(model.snapshot_id) and preset == OF_ONE_PRESET.get(name, preset)


def _settings(models: Sequence[ModelVersion]) -> list[dict[str, Any]]:
    rows = []
    for setting in training.Recipe.described():
        values = [
            model.training_settings.get(setting.name) if _applies(setting.name, model) else None
            for model in models
        ]
        words = list(map(_in_words, values))
        if not any(value is not None for value in values):
            continue
        rows.append({"title": setting.title, "words": words, "differs": len(set(words)) > 1})
    return rows


@requires(Role.RESEARCHER)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    context = {
        "running": project.jobs.filter(state__in=job_queue.ACTIVE, lane=Job.Lane.MODEL).order_by("pk"),
        "page": page_of(request, project.model_versions.select_related("snapshot").order_by("-pk")),
    }
    return render(request, "learning/models.html", context)


@requires(Role.RESEARCHER)
def show(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    model = registry.find(member.project, model_id)
    context = {
        "model": model,
        "promoted": model.pk == member.project.promoted_model_id,
        "previous": registry.previous(member.project),
        "settings": _settings([model]),
        "losses": plots.losses([model]),
        "form": EvaluateForm(model),
        "evaluations": [(e, plots.headline(e.report)) for e in model.evaluations.order_by("-pk")[:10]],
        "scored": model.scores.exclude(solution__origin__published=False).count(),
    }
    return render(request, "learning/model.html", context)


@requires(Role.RESEARCHER)
def compare(request: HttpRequest, member: Membership) -> HttpResponse:
    ids = request.GET.getlist("model")
    if not 2 <= len(ids) <= MAX_COMPARED:
        messages.warning(request, f"Tick from 2 to {MAX_COMPARED} models to compare.")
        return redirect("models", member.project.slug)
    models = [registry.find(member.project, name) for name in ids]
    latest = [_latest_report(model) for model in models]
    context = {
        "models": models,
        "latest": latest,
        "settings": [row for row in _settings(models) if row["differs"]],
        "same_snapshot": len({model.snapshot.sha256 for model in models if model.snapshot}) < 2,
        "losses": plots.losses(models),
        "curves": plots.compared([row["evaluation"] for row in latest]),
    }
    return render(request, "learning/compare.html", context)


@requires(Role.RESEARCHER, POST)
def promote(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    promotion.promote_by_hand(registry.find(member.project, model_id), member.user)
    messages.success(request, f"Model {model_id} now picks the batches.")
    return redirect("models", member.project.slug)


@requires(Role.RESEARCHER, POST)
def roll_back(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    earlier = promotion.roll_back(registry.find(member.project, model_id), member.user)
    messages.success(request, f"Model {earlier.pk} picks the batches again.")
    return redirect("models", member.project.slug)


@requires(Role.RESEARCHER)
def download(request: HttpRequest, member: Membership, model_id: int) -> HttpResponseBase:
    return downloads.model(member, model_id)
