"""Deleting the rows of imports that never finished. Until then they are out of sight, but take space."""

from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import duplicates
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, NoParameters, Result
from annotation.models import Annotation, Import, Job, ModelVersion, Problem, Role, Solution
from annotation.models.fields import in_chunks


def discard(attempt: Attempt) -> int:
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
        for table in (Annotation, Solution, Problem):
            for chunk in in_chunks(table._default_manager.filter(origin=origin)):
                attempt.advance("Deleting an unfinished import")
                ids = [row.pk for row in chunk]
                with attempt.writing():
                    if table is Solution:
                        Solution.objects.filter(duplicate_of__in=ids).update(duplicate_of=None)
                    table._default_manager.filter(pk__in=ids).delete()
        with attempt.writing():
            origin.rejects.delete(save=False)
            origin.delete()
            unused = ModelVersion._base_manager.filter(project=project, scores=None, batches=None)
            unused.filter(origin__in=[ModelVersion.Origin.IMPORTED, ModelVersion.UNPUBLISHED]).delete()
    return len(origins)


def _discard_job(attempt: Attempt, _: NoParameters) -> Result:
    if count := discard(attempt):
        attempt.log("Deleted what an unfinished import had written. None of it was ever in use.")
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
