from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import loop, projects
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.progress import Progress


class Command(ProjectCommand):
    help = "Start or stop the loop that samples, retrains and opens batches while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["start", "stop"])
        add_settings(parser, loop.Policy)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        if options["action"] == "start":
            loop.start(
                project, loop.policy_of(project).but(**given_settings(options, loop.Policy)), by_operator=True
            )
            progress.log("The loop is on. It turns while `stepmark serve`, or the scheduler, is running.")
        else:
            loop.stop(project)
            progress.log("The loop is off.")
        return loop.state(project)
