"""The settings of a project's kind, tags, mode and tutorial."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.core import projects
from annotation.domain.labeling import kind_changes
from annotation.forms.kinds import KindForm, LabelingForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, posted, requires


@requires(Role.ADMIN, FORM)
def settings(request: HttpRequest, member: Membership) -> HttpResponse:
    project, is_kind = member.project, "kind" in request.POST
    kind_form = KindForm(posted(request) if is_kind else None, initial={"kind": project.kind})
    form = LabelingForm(project, None if is_kind else posted(request))
    if kind_form.is_valid():
        followed = kind_changes.change(member, kind_form.cleaned_data["kind"])
        kept = "" if followed else " Your own instructions stay as they are."
        messages.success(request, f"The project has the settings of the kind {project.kind}.{kept}")
    elif form.is_valid():
        titles = {field.name: str(field.label) for field in form}
        projects.change_settings(project, form.cleaned_data, titles, member.user)
        messages.success(request, "The settings are saved.")
    else:
        return render(request, "labeling/kind.html", {"form": form, "kind_form": kind_form})
    return redirect("kind", project.slug)
