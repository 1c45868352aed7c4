"""Erasing a person."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotation.domain.people import erasing
from annotation.forms.core import ConfirmNameForm
from annotation.models import Membership, Role
from annotation.views.access import FORM, posted, requires


@requires(Role.ADMIN, FORM)
def erase(request: HttpRequest, member: Membership, member_id: int) -> HttpResponse:
    person = get_object_or_404(member.project.members, pk=member_id)
    user = person.user
    form = ConfirmNameForm(user.username, posted(request))
    if form.is_valid():
        erasing.erase(user, member.user)
        messages.success(request, f"They are erased. Their labels stay, under {user}.")
        return redirect("team", member.project.slug)
    context = {"person": person, "form": form, "obstacle": next(erasing.obstacles(user, member.user), None)}
    if not context["obstacle"]:
        context |= {
            "projects": erasing.projects_of(user),
            "labels": erasing.labels_of(user),
            "new_name": erasing.erased_name(user),
        }
    return render(request, "people/team/erase.html", context)
