"""The page for machines' labels."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.generation import autolabeling, method_agreement
from annotation.domain.jobs import job_queue
from annotation.forms.generation import AutolabelForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, posted, refusals_on, requires, set_up_again


@requires(Role.RESEARCHER, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    earlier = set_up_again(request, member, autolabeling.AUTOLABEL)
    # A judge's settings are on its own page, and this form would not know which judge was meant.
    if earlier.get("judge") and (judge := project.judges.filter(name=earlier["judge"]).first()):
        return redirect("judge", project.slug, judge.pk)
    form = AutolabelForm(project, posted(request), earlier or request.GET.dict())
    if form.is_valid():
        with refusals_on(form):
            return redirect("job", project.slug, autolabeling.start(member, form.chosen()).pk)
    context = {
        "form": form,
        "running": job_queue.running(project).filter(kind=autolabeling.AUTOLABEL.name),
        "rows": method_agreement.against_people(project),
    }
    return render(request, "generation/autolabel.html", context)
