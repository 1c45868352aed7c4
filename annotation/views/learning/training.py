"""Pages that start a model's work: training, adding and scoring."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.corpus import annotations
from annotation.domain.labeling import batches
from annotation.domain.learning import registry, scoring, snapshots, training
from annotation.forms.learning import AddModelForm, PasteForm, TrainForm
from annotation.models import Job, Membership, Role, Solution
from annotation.views.access import FORM, POST, posted, refusals_on, requires
from rewardmodel.core.records import Kind, Split


def _number(text: str | None) -> int:
    return int(text[:18]) if text and text.isdecimal() else 0


@requires(Role.RESEARCHER, FORM)
def train(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    initial = {"base_model": training.default_base(project), "size": batches.default_size(project)}
    if like := registry.trained(project).filter(pk=_number(request.GET.get("like"))).first():
        initial |= like.job.parameters["training"] if like.job else like.training_settings
    form = TrainForm(project, posted(request), request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_on(form):
            plan = (
                None if "only" in request.POST else batches.like_the_last(project, form.cleaned_data["size"])
            )
            job = training.start(project, form.settings(), plan, member.user, form.cleaned_data["math_text"])
            return redirect("job", project.slug, job.pk)
    context = {
        "form": form,
        "usable": annotations.settled(project).filter(solution__problem__split=Split.TRAIN).count(),
        "graded": snapshots.Supervision(project, Kind.ORM)
        .graded()
        .filter(problem__split=Split.TRAIN)
        .count(),
        "left_out": snapshots.Supervision(project).left_out(),
    }
    return render(request, "learning/train.html", context)


@requires(Role.RESEARCHER, FORM)
def add(request: HttpRequest, member: Membership) -> HttpResponse:
    form = AddModelForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", member.project.slug, registry.start_adding(member, **form.cleaned_data).pk)
    return render(request, "learning/add.html", {"form": form})


@requires(Role.RESEARCHER, FORM)
def paste(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    initial = {"model": request.GET.get("model") or project.promoted_model_id}
    if earlier := project.jobs.filter(kind=Job.Kind.TRY, pk=_number(request.GET.get("again"))).first():
        initial = {"model": earlier.parameters["model"], **earlier.parameters["solutions"][0]}
    form = PasteForm(project, posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            model = registry.find(project, form.cleaned_data.pop("model"))
            return redirect("job", project.slug, scoring.start_pasted(member, model, [form.cleaned_data]).pk)
    return render(request, "learning/try.html", {"form": form, "any": registry.runnable(project).exists()})


@requires(Role.RESEARCHER, POST)
def score(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    project, wanted = member.project, request.POST.get("solution")
    solution = get_object_or_404(Solution.objects.of(project), pk=_number(wanted)) if wanted else None
    return redirect("job", project.slug, scoring.start(member, registry.find(project, model_id), solution).pk)
