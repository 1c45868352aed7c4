"""Pages that start a model's work: training, adding and scoring."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import annotations
from annotation.domain.exchange import overlong
from annotation.domain.generation import best_of_n
from annotation.domain.jobs import worker_status
from annotation.domain.labeling import batches
from annotation.domain.learning import (
    base_choice,
    external_models,
    pasted_solutions,
    registry,
    remote_models,
    scoring,
    snapshots,
    training,
    warm_models,
)
from annotation.domain.loop import retraining
from annotation.forms.batches import NextBatchForm
from annotation.forms.learning import AddModelForm, PasteForm, TrainForm
from annotation.models import Membership, Role, Solution
from annotation.site.celery import MODEL_QUEUE
from annotation.views.access import FORM, POST, posted, refusals_on, requires, row_id, set_up_again
from rewardmodel.core.records import Kind, Split
from rewardmodel.training.hardware import wastes_a_gpu


@requires(Role.RESEARCHER, FORM)
def train(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    earlier = set_up_again(request, member, training.TRAIN, retraining.RETRAIN)
    initial = earlier.get("training") or training.proposed(project) | overlong.inherited(project)
    if like := registry.trained(project).filter(pk=row_id(request.GET.get("like"))).first():
        initial = like.job.parameters["training"] if like.job else like.training_settings
    form = TrainForm(project, posted(request), request.FILES or None, initial=initial)
    only_train = "only" in request.POST
    next_batch = earlier.get("batch") or batches.proposed(project).model_dump(mode="json")
    batch_form = NextBatchForm(project, posted(request), initial=next_batch, use_required_attribute=False)
    if form.is_valid() and (only_train or batch_form.is_valid()):
        with refusals_on(form):
            recipe, math_text = form.settings(), form.cleaned_data["math_text"]
            if only_train:
                job = training.start(project, recipe, member.user, math_text)
            else:
                job = retraining.start(project, recipe, batch_form.settings().plan(), member.user, math_text)
            return redirect("job", project.slug, job.pk)
    context = {
        "form": form,
        "batch_form": batch_form,
        "usable": annotations.settled(project).filter(solution__problem__split=Split.TRAIN).count(),
        "graded": snapshots.Supervision(project, Kind.ORM)
        .graded()
        .filter(problem__split=Split.TRAIN)
        .count(),
        "left_out": snapshots.Supervision(project).left_out(),
        "overlong": overlong.among_solutions(project, row_id(str(form["max_tokens"].value()))),
        "bases": base_choice.offered(project),
        "workers": [(w, wastes_a_gpu(w.device)) for w in worker_status.alive(MODEL_QUEUE).order_by("host")],
    }
    return render(request, "learning/train.html", context)


@requires(Role.RESEARCHER, FORM)
def add(request: HttpRequest, member: Membership) -> HttpResponse:
    earlier = set_up_again(request, member, external_models.ADD_MODEL, remote_models.ADD_SERVED_MODEL)
    initial = {name: text.replace("\n", "\\n") for name, text in earlier.items()}
    form = AddModelForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            given = form.cleaned_data
            if given["url"]:
                job = remote_models.start(member, given["url"], given["name"])
            else:
                job = external_models.start(member, given["name"], given["step_marker"])
            return redirect("job", member.project.slug, job.pk)
    return render(request, "learning/add.html", {"form": form})


@requires(Role.RESEARCHER, FORM)
def paste(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    initial = {"model": request.GET.get("model") or project.promoted_model_id}
    if earlier := set_up_again(request, member, pasted_solutions.SCORE_PASTED, best_of_n.SAMPLE_AND_RANK):
        initial = earlier | earlier.get("solutions", [{}])[0]
    form = PasteForm(project, posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            given = form.cleaned_data
            model = registry.find(project, given["model"])
            if form.samples:
                new = best_of_n.NewProblem(problem=given["problem"], n=given["n"] or best_of_n.DEFAULT_N)
                job = best_of_n.start(member, model, new)
            else:
                pasted = {key: given[key] for key in ("problem", "completion")}
                job = pasted_solutions.start_pasted(member, model, [pasted])
            return redirect("job", project.slug, job.pk)
    # It loads while the user types.
    if chosen := registry.runnable(project).filter(pk=row_id(str(initial["model"]))).first():
        warm_models.warm_up(chosen)
    return render(request, "learning/try.html", {"form": form, "any": registry.runnable(project).exists()})


@requires(Role.RESEARCHER, POST)
def score(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    project, wanted = member.project, request.POST.get("solution")
    solution = get_object_or_404(Solution.objects.of(project), pk=row_id(wanted)) if wanted else None
    return redirect("job", project.slug, scoring.start(member, registry.find(project, model_id), solution).pk)
