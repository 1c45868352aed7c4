"""Deleting a project.

One short transaction takes it out of everyone's reach and frees its name. A job then deletes its files and
rows in small chunks, so that labelers in other projects do not wait. The scheduler starts that job again for
as long as anything is left.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.domain.core import project_files, project_tables, projects, storage
from annotation.domain.core.errors import NotFound
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, NoParameters, Result
from annotation.models import Job, Project, ProjectDeletion, Role, User
from annotation.models.chunks import id_chunks

# A cancelled job's process lives until its next heartbeat, and may write a file until then.
STOPPED_WITHIN = timedelta(seconds=3)
RETRY_AFTER = timedelta(minutes=1)

logger = logging.getLogger(__name__)


@transaction.atomic
def begin(project: Project, by: User | None) -> ProjectDeletion:
    """Make the project vanish for good. Its rows and files are still there."""
    projects.lock_with_members(project)
    if not projects.existing().filter(pk=project.pk).exists():
        raise NotFound(f"{project} has been deleted already.")
    deletion = ProjectDeletion.objects.create(
        project=project, number=project.pk, slug=project.slug, name=project.name, by=by
    )
    deletion.admins.set(project.members.filter(role=Role.ADMIN, active=True).values_list("user", flat=True))
    # No name and no address leads to this slug, since `slug_of` strips a leading hyphen.
    Project.objects.filter(pk=project.pk).update(slug=f"-deleted-{project.pk}", loop_since=None)
    project.members.update(active=False)
    project.invitations.update(expires_at=timezone.now())
    project.webhooks.all().delete()
    _cancel(project.jobs.all())
    about = {"project": project.slug, "user": by and by.username, "kind": "deletion"}
    transaction.on_commit(lambda: logger.info("Deleted the project.", extra=about))
    return deletion


@transaction.atomic
def start(project: Project, by: User) -> None:
    begin(project, by)
    DELETE_PROJECT.enqueue(project, NoParameters(), by)


def unfinished() -> QuerySet[ProjectDeletion]:
    return ProjectDeletion.objects.exclude(project=None).select_related("project")


def unfinished_named(name: str) -> Project | None:
    slug = projects.slug_of(name)
    return next((one.project for one in unfinished() if slug in (one.slug, projects.slug_of(one.name))), None)


def _cancel(jobs: QuerySet[Job]) -> None:
    for job in list(jobs.filter(state__in=job_queue.ACTIVE)):
        job_queue.cancel(job)


def take_over(project: Project) -> None:
    """End any earlier job of this deletion, so that a command need not wait until a killed one goes stale."""
    _cancel(project.jobs.all())


@contextmanager
def _short_write(attempt: Attempt) -> Iterator[None]:
    """SQLite has one write lock and no queue for it, so leave it free for as long as it was held."""
    with attempt.writing():
        start = time.monotonic()
        yield
    if connection.vendor == "sqlite":
        time.sleep(time.monotonic() - start)


def _delete_files(attempt: Attempt) -> int:
    project = attempt.job.project
    others = project.jobs.exclude(kind=DELETE_PROJECT.name)
    # A request that was under way may have added one since the deletion began.
    _cancel(others)
    while others.filter(state=Job.State.CANCELLED, heartbeat_at__gt=timezone.now() - STOPPED_WITHIN).exists():
        attempt.advance("Waiting for the project's jobs to stop")
        time.sleep(0.2)
    names = project_files.stored(project)
    for done, name in enumerate(names):
        attempt.advance("Deleting the files", done, len(names))
        storage.delete(name)
    project_files.delete_local_folders(project.pk)
    return len(names)


def _delete_rows(attempt: Attempt) -> int:
    project, order = attempt.job.project, project_tables.deletion_order()

    def rows(table: project_tables.Table) -> QuerySet[Any]:
        found = project_tables.rows(project, table)
        return found.exclude(pk=attempt.job.pk) if table is Job else found

    for key in order.cleared:
        for ids in id_chunks(rows(key.model).exclude(**{key.name: None})):
            with _short_write(attempt):
                key.model._base_manager.filter(pk__in=ids).update(**{key.name: None})
    total, done = sum(rows(table).count() for table in order.tables), 0
    for table in order.tables:
        for ids in id_chunks(rows(table)):
            attempt.advance("Deleting the rows", done, total)
            with _short_write(attempt):
                done += table._base_manager.filter(pk__in=ids).only("pk").delete()[0]
    return done


def _delete(attempt: Attempt, _: NoParameters) -> Result:
    # Files go first, while the rows still name them.
    return {"files": _delete_files(attempt), "rows": _delete_rows(attempt)}


DELETE_PROJECT = JobType(
    "delete-project", "Delete the project", NoParameters, _delete, Job.Lane.DATA, Role.ADMIN, in_archive=True
)


def finish(project: Project) -> None:
    """Delete the two rows that the job could not: its own, and the project's."""
    Project.objects.filter(pk=project.pk).delete()


def last_job(project: Project) -> Job | None:
    return project.jobs.filter(kind=DELETE_PROJECT.name).order_by("pk").last()


def sweep() -> None:
    for deletion in list(unfinished()):
        project = deletion.project
        assert project is not None
        job = last_job(project)
        if job and job.state == Job.State.DONE:
            finish(project)
        elif (ended := job.finished_at if job else deletion.created_at) and (
            ended < timezone.now() - RETRY_AFTER
        ):
            DELETE_PROJECT.enqueue(project, NoParameters(), deletion.by)


def forget_local_copies() -> None:
    """Delete what this machine still holds of projects that another machine has deleted."""
    # A restore can give a deleted project's id to a new one.
    gone = ProjectDeletion.objects.exclude(number__in=Project.objects.values("pk"))
    for number in list(gone.values_list("number", flat=True)):
        project_files.delete_local_folders(number)
