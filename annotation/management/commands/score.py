from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import projects, scoring, work
from annotation.management.base import ProjectCommand
from annotation.models import Job
from rewardmodel.progress import Progress


class Command(ProjectCommand):
    help = "Score every solution that a model has not scored yet."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--model", metavar="M", help="an id or a folder; default, the promoted model")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        model = scoring.find_model(project, options["model"]).pk if options["model"] else None
        result = work.run_inline(project, Job.Kind.SCORE, Job.Lane.MODEL, {"model": model}, progress)
        if not result["scored"]:
            progress.log("There was nothing new to score.")
        return result
