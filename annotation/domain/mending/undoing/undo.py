"""The job that undoes an import.

One transaction does all that anyone can see. The rows are then out of sight, like those of an import that
never finished, and are deleted the same way, in small chunks that the scheduler resumes after a crash.
"""

from collections.abc import Iterator

from django.utils import timezone
from pydantic import BaseModel

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import acceptances, grading
from annotation.domain.exchange import unpublished
from annotation.domain.jobs import job_queue
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, Result
from annotation.domain.mending import label_upkeep
from annotation.domain.mending.undoing import plan, project_settings, removing
from annotation.domain.mending.undoing.outlook import Choices, Outlook
from annotation.domain.mending.undoing.restoring import Restorer
from annotation.models import Import, Job, ModelVersion, Project, Role, Solution, User


class UndoRequest(BaseModel):
    origin: int
    choices: Choices = Choices()
    work_seen: int | None = None
    """How many pieces of work the admin was told would go. No more than that are deleted."""


def in_the_way(project: Project) -> Job | None:
    """A job in another lane, which may be reading the import's rows or adding to them."""
    return job_queue.running(project).filter(state=Job.State.RUNNING).exclude(lane=Job.Lane.DATA).first()


def _require_possible(outlook: Outlook, work_seen: int | None) -> None:
    outlook.require_choices()
    if work_seen is not None and sum(outlook.plan.lost_work().values()) > work_seen:
        raise Conflict("Nothing was undone, as more work has been done on the import meanwhile. Look again.")
    if job := in_the_way(outlook.origin.project):
        raise Conflict(f"Nothing was undone, as {job} may be using the import. Wait for it, or cancel it.")


def start(origin: Import, choices: Choices, by: User, work_seen: int | None = None) -> Job:
    _require_possible(Outlook(origin, choices), work_seen)
    request = UndoRequest(origin=origin.pk, choices=choices, work_seen=work_seen)
    return UNDO_IMPORT.enqueue(origin.project, request, by)


def _take_effect(attempt: Attempt, request: UndoRequest) -> Result:
    project, by = attempt.job.project, attempt.job.created_by
    projects.lock_with_members(project)
    project.refresh_from_db()
    origin = plan.find(project, request.origin)
    outlook = Outlook(origin, request.choices)
    _require_possible(outlook, request.work_seen)
    result, judges = outlook.report(), label_upkeep.judges_among(origin.annotations.all())

    if outlook.withdraws_acceptance:
        acceptances.withdraw(project, by)
    restorer = Restorer(outlook.plan)
    restorer.restore()
    kept = removing.remove(outlook.plan, by)
    # `unpublished.abandoned` goes by the job and the time, should this job not get to delete the rows.
    project.imports.filter(pk=origin.pk).update(published=False, job=attempt.job, created_at=timezone.now())
    restorer.return_to_splits()
    project_settings.restore(origin)
    label_upkeep.drop_idle_judges(project, judges)
    _hide_unused_scores(project)
    ungraded = Solution.objects.of(project).filter(~grading.GRADED).exclude(problem__answer="")
    # In case this job is stopped before it has graded them itself.
    if project.grades_answers and ungraded.exists():
        grading.grade_later(project)

    said = f"Undid import {origin.pk}, {origin}. {result['summary']}"
    audit.record(project, by, audit.Kind.IMPORT, said)
    attempt.log(said)
    for note in result["notes"] if attempt.job.inline else ():
        attempt.log(note)
    return result | {"kept_as": kept and kept.pk}


def _hide_unused_scores(project: Project) -> None:
    unused = project.model_versions.filter(
        origin=ModelVersion.Origin.IMPORTED, batches=None, evaluations=None
    )
    for model in unused:
        if not model.scores.exclude(solution__origin__published=False).exists():
            unused.update(origin=ModelVersion.UNPUBLISHED)


def _undo(attempt: Attempt, request: UndoRequest) -> Result:
    project, result = attempt.job.project, attempt.job.result
    if not result and project.imports.filter(pk=request.origin, published=False).exists():
        result = {"import": request.origin, "resumed": True}
        attempt.log(f"Import {request.origin} was already out of use. What was left of its rows is deleted.")
    elif not result:
        attempt.advance("Undoing the import")
        with attempt.writing():
            result = _take_effect(attempt, request)
            attempt.keep(result)
    unpublished.discard(attempt, "Deleting its rows")
    grading.grade_pending(attempt)
    return result


def _what_was_kept(job: Job) -> Iterator[str]:
    if job.result:
        yield "The import is undone. Its rows are out of use, and what is left of them will be cleared away."
    else:
        yield "Nothing was changed."


UNDO_IMPORT = JobType(
    "undo-import",
    "Undo an import",
    UndoRequest,
    _undo,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept=_what_was_kept,
    links=(Link("Import a file", "import"), Link("See what was kept", "imported", "kept_as")),
    result_template="exchange/import_notes.html",
)
