"""Splitting stored completions into steps again, after the project's splitter has changed."""

from django.db.models import Exists, OuterRef, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import availability, corpus, duplicates
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, NoParameters, Result
from annotation.models import (
    Job,
    ModelVersion,
    Project,
    Role,
    Score,
    Solution,
)
from annotation.models.chunks import in_chunks
from rewardmodel.core.validation import MAX_STEPS


def splittable(project: Project) -> QuerySet[Solution]:
    scored = Score.objects.filter(solution=OuterRef("pk"), model__origin=ModelVersion.Origin.IMPORTED)
    from_text = Solution.objects.of(project).exclude(completion_digest="")
    return availability.untouched(from_text, machines_too=True).exclude(
        Exists(scored.exclude(step_scores=None))
    )


def _resplit(attempt: Attempt, _: NoParameters) -> Result:
    """Split untouched completions with the project's present splitter."""
    project = attempt.job.project
    splitter = project.splitter
    done, changed, total = 0, 0, splittable(project).count()
    for chunk in in_chunks(splittable(project).order_by("problem", "pk"), 200):
        attempt.advance("Splitting", done, total)
        done += len(chunk)
        splits = {solution.pk: splitter.split(solution.completion) for solution in chunk}
        with attempt.writing():
            # A batch may have taken some of them since they were read.
            projects.lock(project)
            solutions = [
                solution
                for solution in splittable(project).filter(pk__in=splits)
                if splits[solution.pk].steps != solution.steps and len(splits[solution.pk].steps) <= MAX_STEPS
            ]
            for solution in solutions:
                solution.thinking = splits[solution.pk].thinking
                corpus.set_steps(solution, splits[solution.pk].steps)
            Solution.objects.bulk_update(solutions, ["thinking", "steps", "step_count", "steps_digest"])
            Score.objects.filter(solution__in=solutions).exclude(step_scores=None).delete()
            duplicates.relink(project, {solution.problem_id for solution in solutions})
        changed += len(solutions)
    if changed:
        attempt.log(f"{changed:,} of {total:,} unlabelled solutions have new steps.")
    else:
        attempt.nothing_to_do(f"The splitter gives the same steps for all {total:,} unlabelled solutions.")
    return {"changed": changed}


RESPLIT = JobType(
    "resplit",
    "Split again",
    NoParameters,
    _resplit,
    Job.Lane.DATA,
    role=Role.ADMIN,
    kept="The solutions that it reached have their new steps, and the others their old ones.",
    links=(Link("Browse the solutions", "solutions", when="changed"),),
)
