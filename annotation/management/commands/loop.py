from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.loop import automation
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Start or stop the loop that samples, retrains and opens batches while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["start", "stop"])
        add_settings(parser, automation.Policy)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        if options["action"] == "start":
            automation.start(
                project,
                automation.policy_of(project).but(**given_settings(options, automation.Policy)),
                by_operator=True,
            )
            progress.log("The loop is on. It turns while `stepmark serve`, or the scheduler, is running.")
        else:
            automation.stop(project)
            progress.log("The loop is off.")
        return automation.state(project)
