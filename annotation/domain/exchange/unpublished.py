"""Deleting the rows of imports that never finished, or were undone. They are already out of sight."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import duplicates
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, NoParameters, Result
from annotation.models import Annotation, Import, Job, ModelVersion, Problem, Restatement, Role, Solution
from annotation.models.chunks import with_ids


def discard(attempt: Attempt, stage: str = "Deleting an unfinished import") -> int:
    """Delete the project's unpublished imports, and return how many there were.

    Only a job in the project's data lane may call this, since then no other import can be under way.
    """
    project = attempt.job.project
    origins = list(project.imports.filter(published=False))
    for origin in origins:
        with attempt.writing():
            # A re-split by an earlier release could make a published solution the duplicate of one of these.
            projects.lock(project)
            linked = Solution.objects.of(project).filter(duplicate_of__origin=origin)
            problem_ids = set(linked.values_list("problem", flat=True))
            linked.update(duplicate_of=None)
            duplicates.relink(project, problem_ids)
            # A job that started just as the import was undone may have added to its rows.
            Solution.objects.filter(origin=None, problem__origin=origin).update(origin=origin)
            by_machines = Annotation.objects.filter(origin=None, source=Annotation.Source.MODEL)
            by_machines.filter(solution__origin=origin).update(origin=origin)
        _delete_rows(attempt, origin, stage)
        with attempt.writing():
            origin.rejects.delete(save=False)
            origin.delete()
            unused = ModelVersion._base_manager.filter(
                project=project, scores=None, batches=None, evaluations=None
            )
            unused.filter(origin__in=[ModelVersion.Origin.IMPORTED, ModelVersion.UNPUBLISHED]).delete()
    return len(origins)


def _delete_rows(attempt: Attempt, origin: Import, stage: str) -> None:
    tables: tuple[Any, ...] = (Restatement, Annotation, Solution, Problem)
    ids = {
        table: list(table._base_manager.filter(origin=origin).values_list("pk", flat=True))
        for table in tables
    }
    done, total = 0, sum(map(len, ids.values()))
    for table in tables:
        for rows in with_ids(table, ids[table]):
            attempt.advance(stage, done, total)
            with attempt.writing():
                if table is Solution:
                    Solution.objects.filter(duplicate_of__in=rows).update(duplicate_of=None)
                done += rows.only("pk").delete()[1].get(table._meta.label, 0)


def _discard_job(attempt: Attempt, _: NoParameters) -> Result:
    if count := discard(attempt):
        attempt.log("Deleted what was left of an unfinished or undone import. None of it was in use.")
    else:
        attempt.nothing_to_do("Another job has already deleted what the unfinished import had written.")
    return {"imports": count}


DISCARD = JobType(
    "discard-import",
    "Clear away an unfinished import",
    NoParameters,
    _discard_job,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept="The rest has no effect on the project, and the next import deletes it.",
)


def abandoned() -> QuerySet[Import]:
    """Unpublished imports whose job is over, and which no job has yet tried to clear away."""
    tried = Job.objects.filter(
        project=OuterRef("project"), kind=DISCARD.name, created_at__gt=OuterRef("created_at")
    )
    return Import.objects.filter(~Exists(tried), published=False).exclude(job__state__in=job_queue.ACTIVE)


def sweep() -> None:
    for project in {origin.project for origin in abandoned().select_related("project")}:
        DISCARD.enqueue(project, NoParameters())
