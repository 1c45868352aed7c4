"""The loop's page: its policy, and what each batch cost and found."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.jobs import job_queue
from annotation.domain.labeling import batches
from annotation.domain.learning import registry
from annotation.domain.loop import batch_history, loop_policy
from annotation.forms.batches import PolicyForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, POST, posted, refusals_on, requires
from annotation.views.learning import plots
from rewardmodel.selection.strategies import PROPOSED_STRATEGY


@requires(Role.RESEARCHER, FORM)
def show_loop(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = PolicyForm(project, posted(request), initial=project.policy or {"strategy": PROPOSED_STRATEGY})
    if form.is_valid():
        with refusals_on(form):
            if "save" in request.POST:
                loop_policy.save_policy(project, form.settings(), by=member.user)
                messages.success(request, "The policy is saved.")
            else:
                loop_policy.start_loop(project, form.settings(), by=member.user)
            return redirect("loop", project.slug)
    rows = batch_history.generations(project)
    models = batch_history.measured_models(project)
    size = loop_policy.policy_of(project).size if project.policy else batches.default_size(project)
    forecast = batch_history.forecast(models, size)
    context = {
        "form": form,
        "warning": loop_policy.loop_state(project)["warning"],
        "running": job_queue.running(project),
        "rows": rows,
        "paces": {row.batch.generation: round(row.errors_an_hour or 0) for row in rows[-20:]},
        "quality": plots.quality(models, forecast),
        "forecast": forecast,
    }
    return render(request, "loop/loop.html", context)


@requires(Role.RESEARCHER, POST)
def stop_loop(request: HttpRequest, member: Membership) -> HttpResponse:
    loop_policy.stop_loop(member.project)
    return redirect("loop", member.project.slug)


@requires(Role.RESEARCHER, POST)
def pin(request: HttpRequest, member: Membership) -> HttpResponse:
    pinned = "unpin" not in request.POST
    registry.pin(member.project, pinned, member.user)
    messages.success(
        request, "No new model will take over." if pinned else "A better model can take over again."
    )
    return redirect("loop", member.project.slug)
