"""An archived project can be read and exported, and nothing new starts in it."""

from django.db import transaction
from django.utils import timezone

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.jobs import job_queue
from annotation.domain.loop import loop_policy
from annotation.models import Project, User


@transaction.atomic
def set_archived(project: Project, archived: bool, by: User | None) -> None:
    projects.lock(project)
    project.refresh_from_db(fields=["archived_at", "loop_since"])
    if archived == bool(project.archived_at):
        return
    if archived and (job := job_queue.running(project).first()):
        raise Conflict(f"{job} is under way. Let it end, or cancel it under Jobs, and then archive.")
    if archived and project.loop_since:
        loop_policy.stop_loop(project, "The project was archived.")
    project.archived_at = timezone.now() if archived else None
    project.save(update_fields=["archived_at"])
    said = "Archived the project." if archived else "Took the project out of the archive."
    audit.record(project, by, audit.Kind.SETTINGS, said)
