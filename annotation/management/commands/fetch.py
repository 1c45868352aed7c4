from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.exchange import fetching
from annotation.management.base import ProjectCommand
from annotation.management.imports import run_import
from rewardmodel.core.progress import Progress
from rewardmodel.formats.published import DATA_SETS


class Command(ProjectCommand):
    help = "Download a public data set and import it, creating the project if new."
    without_a_project = "one named after the data set"

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help=", ".join(DATA_SETS))
        super().add_arguments(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        parameters = fetching.parameters(options["name"])
        name = options["project"] or parameters.name
        project, report = run_import(fetching.FETCH, name, parameters, progress)
        progress.log(f"It is in the project {project}.")
        return {"project": project.slug, **report}
