from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import autolabeling, projects, work
from annotation.management.base import ModelCommand
from annotation.models import Job
from rewardmodel.progress import Progress
from rewardmodel.records import Way


class Command(ModelCommand):
    help = "Add labels made by a machine, kept apart from people's."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--with", dest="way", required=True, choices=list(map(str, Way)))

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        parameters = autolabeling.parameters(self.model(project, options, progress))
        return work.run_inline(project, Job.Kind.AUTOLABEL, Job.Lane.MODEL, parameters, progress)
