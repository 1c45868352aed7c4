"""Models, and the button that retrains."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain import annotations, batches, jobs, snapshots, training
from annotation.forms.learning import RetrainForm
from annotation.models import Job, Membership, Role
from annotation.views.access import FORM, POST, posted, refusals_on, requires
from rewardmodel.records import Split


@requires(Role.RESEARCHER, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    initial = {"base_model": training.default_base(project), "size": batches.default_size(project)}
    form = RetrainForm(posted(request), initial=initial)
    if form.is_valid():
        with refusals_on(form):
            plan = batches.Plan(form.cleaned_data["size"])
            job = training.start_retrain(project, form.settings(), plan, member.user)
            return redirect("job", project.slug, job.pk)
    context = {
        "form": form,
        "usable": annotations.settled(project).filter(solution__problem__split=Split.TRAIN).count(),
        "left_out": snapshots.left_out(project),
        "running": project.jobs.filter(state__in=jobs.ACTIVE, lane=Job.Lane.MODEL).order_by("pk"),
        "models": project.model_versions.exclude(folder="").select_related("snapshot").order_by("-pk"),
    }
    return render(request, "learning/models.html", context)


@requires(Role.RESEARCHER, POST)
def promote(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    model = get_object_or_404(member.project.model_versions, pk=model_id)
    training.promote(model)
    messages.success(request, f"Model {model.pk} now picks the batches.")
    return redirect("models", member.project.slug)
