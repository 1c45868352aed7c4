"""The team: invitations, roles, passwords, and each member's standing."""

from collections.abc import Callable

from django.contrib import messages
from django.db.models import Prefetch
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from annotation.domain.core import permissions
from annotation.domain.corpus import annotations
from annotation.domain.labeling import standing, statistics
from annotation.domain.people import passwords, team
from annotation.forms.people import InviteForm, RoleForm
from annotation.models import Annotation, Membership, Role, User
from annotation.views.access import FORM, POST, posted, requires
from annotation.views.resending import secret_to_show, show_once
from rewardmodel.core.errors import Refusal

# Each is done to a member, by a user.
ACTIONS: dict[str, tuple[Callable[[Membership, User], None], str]] = {
    "pause": (team.pause, "{} gets no new tasks."),
    "let-in": (team.let_in, "{} can label."),
    "exclude": (
        lambda who, by: team.exclude_labels(who, True, by),
        "Labels by {} stay out of training and exports, apart from any that a reviewer accepted.",
    ),
    "include": (lambda who, by: team.exclude_labels(who, False, by), "Labels by {} count again."),
    "deactivate": (
        lambda who, by: team.change(who, active=False, by=by),
        "{} can no longer open this project.",
    ),
    "reactivate": (lambda who, by: team.change(who, active=True, by=by), "{} is a member again."),
}


@requires(Role.ADMIN, FORM)
def index(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    form = InviteForm(posted(request))
    if form.is_valid():
        token = team.invite(member, Role(form.cleaned_data["role"]), form.cleaned_data["note"])
        link = request.build_absolute_uri(reverse("join", args=[token]))
        return show_once(request, reverse("team", args=[project.slug]), link)
    context = {
        "form": form,
        "link": secret_to_show(request),
        "team": statistics.team_figures(project),
        "screening_is_on": standing.screening_is_on(project),
        "invitations": team.open_invitations().filter(project=project).order_by("-pk"),
    }
    return render(request, "people/team/index.html", context)


@requires(Role.ADMIN, POST)
def withdraw(request: HttpRequest, member: Membership, invitation_id: int) -> HttpResponse:
    invitation = get_object_or_404(member.project.invitations, pk=invitation_id)
    team.withdraw(member.project.invitations.filter(pk=invitation.pk))
    messages.success(request, "That link no longer works.")
    return redirect("team", member.project.slug)


def _page(request: HttpRequest, admin: Membership, person: Membership) -> HttpResponse:
    checked = person.annotations.filter(annotations.QUALITY_CONTROL, standing.FAIR, superseded=False)
    passed_over = standing.passed_over(admin.project).filter(member=person).order_by("-created_at")
    answer = Prefetch("annotations", Annotation.objects.filter(superseded=False), to_attr="answers")
    context = {
        "person": person,
        "figures": dict(statistics.team_figures(admin.project))[person],
        "form": RoleForm(initial={"role": person.role}),
        "missed": checked.filter(gold_agrees=False)
        .select_related("lease__task__gold", "solution__problem")
        .order_by("-pk")[:50],
        "passed_over": passed_over.select_related("task__problem").prefetch_related(answer)[:50],
        "screening_is_on": standing.screening_is_on(admin.project),
        "barred": standing.barred(person),
        "may_reset": permissions.may_reset_password(admin.user, person.user),
        "link": secret_to_show(request),
    }
    return render(request, "people/team/member.html", context)


@requires(Role.ADMIN, FORM)
def member_page(request: HttpRequest, member: Membership, member_id: int) -> HttpResponse:
    person = get_object_or_404(member.project.members, pk=member_id)
    if request.method != "POST":
        return _page(request, member, person)
    if (form := RoleForm(request.POST)).is_valid():
        team.change(person, role=Role(form.cleaned_data["role"]), by=member.user)
        messages.success(request, f"{person} now has the {person.role} role.")
    elif (action := request.POST.get("action", "")) in ACTIONS:
        act, outcome = ACTIONS[action]
        act(person, member.user)
        messages.success(request, outcome.format(person))
    else:
        raise Refusal("Choose a role or an action.")
    if person == member and not (person.active and person.role == Role.ADMIN):
        return redirect("projects")
    return redirect("member", member.project.slug, person.pk)


@requires(Role.ADMIN, POST)
def reset_password(request: HttpRequest, member: Membership, member_id: int) -> HttpResponse:
    person = get_object_or_404(member.project.members, pk=member_id)
    secret = passwords.reset_link(member, person)
    link = request.build_absolute_uri(reverse("reset-password", args=secret))
    return show_once(request, reverse("member", args=[member.project.slug, person.pk]), link)
