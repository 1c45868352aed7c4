"""The page for sampling."""

from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.generation import sampling
from annotation.domain.jobs import job_queue
from annotation.forms.generation import SampleForm
from annotation.models import Membership, Problem, Role
from annotation.views.access import FORM, posted, refusals_on, requires, set_up_again


@requires(Role.RESEARCHER, FORM)
def sample(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = SampleForm(
        project, posted(request), initial=set_up_again(request, member, sampling.SAMPLE) or project.generator
    )
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", project.slug, sampling.start(project, form.settings(), member.user).pk)
    context = {
        "form": form,
        "problems": Problem.objects.of(project).filter(retired=False).count(),
        "running": job_queue.running(project).filter(kind=sampling.SAMPLE.name),
        "runs": project.samplings.select_related("job")
        .annotate(made=Count("solutions"))
        .order_by("-pk")[:10],
    }
    return render(request, "generation/sample.html", context)
