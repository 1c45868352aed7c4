"""Running an import, or a fetch, from a command."""

from annotation.domain.core import projects
from annotation.domain.exchange import unpublished
from annotation.domain.jobs.job_types import JobType, NoParameters, Parameters, Result
from annotation.domain.runtime import job_runner
from annotation.models import Project
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress


def run_import(
    job_type: JobType[Parameters], project_name: str, parameters: Parameters, progress: Progress
) -> tuple[Project, Result]:
    """After Ctrl-C this deletes what was written, since there may be no scheduler to have it done."""
    with projects.for_an_import(project_name) as project:
        try:
            return project, job_runner.run_inline(job_type, project, parameters, progress)
        except Refusal:
            if unpublished.abandoned().filter(project=project).exists():
                job_runner.run_inline(unpublished.DISCARD, project, NoParameters(), progress)
            raise
