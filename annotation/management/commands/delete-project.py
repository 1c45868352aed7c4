from typing import Any

from django.core.management.base import CommandParser
from django.template.defaultfilters import filesizeformat

from annotation.domain.core import projects
from annotation.domain.housekeeping import disk_usage, project_deletion
from annotation.domain.jobs.job_types import NoParameters
from annotation.domain.runtime import job_runner
from annotation.management import confirming
from annotation.management.base import ProjectCommand
from annotation.models import Project
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Delete a project for good, with its labels, models and files."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        confirming.add_yes(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        name = options["project"]
        # A deletion that was cut short comes first: a new project may have taken its name meanwhile.
        if project := project_deletion.unfinished_named(name):
            progress.log(f"Finished an earlier deletion of {project}, which had been cut short.")
            progress.log("Any newer project of that name is untouched.")
            return {"project": project.deletion.slug, "resumed": True, **_clear_away(project, progress)}
        project = projects.find(name)
        if not options["yes"]:
            counts = ", ".join(f"{what}: {n:,}" for what, n in disk_usage.contents(project).items())
            size = filesizeformat(sum(disk_usage.of(project).values()))
            confirming.confirm(options, f"This deletes {project}, about {size} ({counts}).")
        project_deletion.begin(project, None)
        result = _clear_away(project, progress)
        progress.log(f"Deleted {project}. Rows: {result['rows']:,}. Files: {result['files']:,}.")
        return {"project": project.slug, "resumed": False, **result}


def _clear_away(project: Project, progress: Progress) -> dict[str, Any]:
    project_deletion.take_over(project)
    try:
        result = job_runner.run_inline(project_deletion.DELETE_PROJECT, project, NoParameters(), progress)
    except Refusal as refusal:
        raise Refusal(
            f"{refusal} {project} stays deleted. This command, or a running server, clears away what is left."
        ) from None
    project_deletion.finish(project)
    return result
