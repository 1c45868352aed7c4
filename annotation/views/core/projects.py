"""The list of projects, a project's home page and its settings."""

from copy import copy

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.core import permissions, projects
from annotation.domain.core.errors import Forbidden
from annotation.domain.corpus import corrections, resplitting, verdicts
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_types import NoParameters
from annotation.domain.labeling import batches, review, standing
from annotation.domain.loop import overview
from annotation.forms.core import NewProjectForm, SettingsForm
from annotation.models import Membership, Role, User
from annotation.views.access import FORM, POST, posted, refusals_on, requires, signed_in


@signed_in()
def start(request: HttpRequest, user: User) -> HttpResponse:
    current = user.memberships.filter(active=True, project__archived_at=None)
    slugs = list(current.values_list("project__slug", flat=True)[:2])
    return redirect("home", slugs[0]) if len(slugs) == 1 else redirect("projects")


@signed_in()
def index(request: HttpRequest, user: User) -> HttpResponse:
    memberships = user.memberships.filter(active=True).select_related("project").order_by("project__name")
    context = {
        "memberships": memberships.filter(project__archived_at=None),
        "archived": memberships.exclude(project__archived_at=None),
        "may_create": permissions.may_create_projects(user),
    }
    return render(request, "core/index.html", context)


@signed_in(FORM)
def create(request: HttpRequest, user: User) -> HttpResponse:
    if not permissions.may_create_projects(user):
        raise Forbidden("Only an admin of some project can create another.")
    form = NewProjectForm(posted(request))
    if form.is_valid():
        with refusals_on(form):
            project = projects.create(form.cleaned_data["name"], user, form.cleaned_data["kind"])
            return redirect("home", project.slug)
    return render(request, "core/create.html", {"form": form})


@requires(Role.LABELER)
def home(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    if not permissions.has_role(member, Role.RESEARCHER):
        context = {"must_screen": standing.must_screen(member), "failed": standing.failed_screening(member)}
        return render(request, "core/home_labeler.html", context)
    is_admin = permissions.has_role(member, Role.ADMIN)
    return render(
        request,
        "core/home.html",
        {
            "status": overview.status(project),
            "many": overview.MANY,
            "running": job_queue.running(project),
            "batch": batches.latest(project),
            "to_review": sum(review.waiting(project).values()) if is_admin else 0,
            "paused": project.members.filter(paused=True, active=True).count() if is_admin else 0,
            "labelers": batches.labelers(project),
            "accepted": verdicts.accepted(project).count(),
        },
    )


@requires(Role.ADMIN, FORM)
def settings(request: HttpRequest, member: Membership) -> HttpResponse:
    form = SettingsForm(posted(request), instance=copy(member.project))
    if form.is_valid():
        titles = {field.name: str(field.label) for field in form}
        projects.change_settings(member.project, form.cleaned_data, titles, member.user)
        if "grades_answers" in form.changed_data:
            corrections.grader_switched(form.instance)
        messages.success(request, "The settings are saved.")
        return redirect("settings", member.project.slug)
    context = {"form": form, "splittable": resplitting.splittable(member.project).count()}
    return render(request, "core/settings.html", context)


@requires(Role.ADMIN, POST)
def resplit(request: HttpRequest, member: Membership) -> HttpResponse:
    job = resplitting.RESPLIT.enqueue(member.project, NoParameters(), member.user)
    return redirect("job", member.project.slug, job.pk)
