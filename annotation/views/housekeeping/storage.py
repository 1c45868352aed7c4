"""What projects take on disk, archiving them, and deleting them or their models."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.domain.core import permissions
from annotation.domain.core.errors import Forbidden
from annotation.domain.housekeeping import archiving, disk_usage, model_deletion, project_deletion
from annotation.domain.jobs import job_queue
from annotation.domain.learning import registry
from annotation.forms.core import ConfirmNameForm
from annotation.models import Membership, Role, User
from annotation.views.access import FORM, POST, page_of, posted, requires, signed_in
from annotation.views.errors import is_script


@signed_in()
def of_all_projects(request: HttpRequest, user: User) -> HttpResponse:
    if not permissions.may_create_projects(user):
        raise Forbidden("Only an admin of some project can see what projects take on disk.")
    run = user.memberships.filter(role=Role.ADMIN, active=True).select_related("project")
    # The page's own script asks only how the deletions are getting on.
    sizes = [(member.project, disk_usage.of(member.project)) for member in run if not is_script(request)]
    rows = sorted(
        ((sum(parts.values()), project, parts) for project, parts in sizes), key=lambda row: -row[0]
    )
    deletions = user.deleted_projects.select_related("by", "project").order_by("-pk")
    context = {
        "rows": rows,
        "largest": rows[0][0] if rows else 0,
        "clearing": any(one.project for one in deletions),
        "deletions": [(one, one.project and project_deletion.last_job(one.project)) for one in deletions],
    }
    return render(request, "housekeeping/all.html", context)


@requires(Role.ADMIN)
def of_a_project(request: HttpRequest, member: Membership) -> HttpResponse:
    project = member.project
    parts, page = disk_usage.of(project), page_of(request, registry.runnable(project).order_by("-pk"))
    context = {
        "parts": parts,
        "total": sum(parts.values()),
        "page": page,
        "models": [(m, model_deletion.stored_bytes(m), list(model_deletion.needed_for(m))) for m in page],
        "running": job_queue.running(project).first(),
    }
    return render(request, "housekeeping/project.html", context)


@requires(Role.ADMIN, POST)
def archive(request: HttpRequest, member: Membership) -> HttpResponse:
    archived = "restore" not in request.POST
    archiving.set_archived(member.project, archived, member.user)
    messages.success(request, f"{member.project} is {'archived' if archived else 'out of the archive'}.")
    return redirect("project-storage", member.project.slug)


# Not `requires`, which would answer the second request of a double click with "no such project".
@signed_in(FORM)
def delete_project(request: HttpRequest, user: User, project: str) -> HttpResponse:
    member = request.subject = permissions.membership(user, project, Role.ADMIN)  # type: ignore[attr-defined]
    doomed = member.project
    form = ConfirmNameForm(doomed.name, posted(request))
    if form.is_valid():
        project_deletion.start(doomed, user)
        messages.success(request, f"{doomed} is deleted, and its name is free again.")
        return redirect("storage")
    context = {
        "form": form,
        "contents": disk_usage.contents(doomed),
        "total": sum(disk_usage.of(doomed).values()),
        "running": job_queue.running(doomed),
    }
    return render(request, "housekeeping/delete_project.html", context)


@requires(Role.ADMIN, FORM)
def delete_model(request: HttpRequest, member: Membership, model_id: int) -> HttpResponse:
    model = registry.find(member.project, model_id)
    if request.method == "POST":
        return redirect("job", member.project.slug, model_deletion.start(model, member.user).pk)
    context = {
        "model": model,
        "reasons": list(model_deletion.needed_for(model)),
        "size": model_deletion.stored_bytes(model),
        "scores": model.scores.count(),
        "evaluations": model.evaluations.count(),
    }
    return render(request, "housekeeping/delete_model.html", context)
