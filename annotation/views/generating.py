"""Pages for sampling, for the loop and its generations, and for machines' labels."""

from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain import autolabeling, generations, jobs, loop, registry, sampling
from annotation.forms.generating import AutolabelForm, PolicyForm, SampleForm
from annotation.models import Job, Membership, Problem, Role
from annotation.views import plots
from annotation.views.access import FORM, POST, posted, refusals_on, requires


@requires(Role.RESEARCHER, FORM)
def sample(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = SampleForm(project, posted(request), initial=project.generator)
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", project.slug, sampling.start(project, form.settings(), member.user).pk)
    context = {
        "form": form,
        "problems": Problem.objects.of(project).filter(retired=False).count(),
        "running": jobs.running(project).filter(kind=Job.Kind.SAMPLE),
        "runs": project.samplings.select_related("job")
        .annotate(made=Count("solutions"))
        .order_by("-pk")[:10],
    }
    return render(request, "generating/sample.html", context)


@requires(Role.RESEARCHER, FORM)
def show_loop(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = PolicyForm(posted(request), initial=project.policy)
    if form.is_valid():
        with refusals_on(form):
            loop.start(project, form.settings())
            return redirect("loop", project.slug)
    rows = generations.generations(project)
    context = {
        "form": form,
        "running": jobs.running(project),
        "rows": rows,
        "paces": {row.batch.generation: round(row.errors_an_hour or 0) for row in rows[-20:]},
        "quality": plots.quality(generations.measured_models(project)),
    }
    return render(request, "generating/loop.html", context)


@requires(Role.RESEARCHER, POST)
def stop_loop(request: HttpRequest, member: Membership) -> HttpResponse:
    loop.stop(member.project)
    return redirect("loop", member.project.slug)


@requires(Role.RESEARCHER, POST)
def pin(request: HttpRequest, member: Membership) -> HttpResponse:
    pinned = "unpin" not in request.POST
    registry.pin(member.project, pinned)
    messages.success(
        request, "No new model will take over." if pinned else "A better model can take over again."
    )
    return redirect("loop", member.project.slug)


@requires(Role.RESEARCHER, FORM)
def machines(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = AutolabelForm(project, posted(request))
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", project.slug, autolabeling.start(member, form.order()).pk)
    context = {
        "form": form,
        "running": jobs.running(project).filter(kind=Job.Kind.AUTOLABEL),
        "rows": autolabeling.against_people(project),
    }
    return render(request, "generating/machines.html", context)
