from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.loop import loop_policy
from annotation.domain.loop.loop_policy import Policy, loop_state, policy_of
from annotation.management.base import ModelCommand, add_settings
from rewardmodel.core.progress import Progress


class Command(ModelCommand):
    help = "Start or stop the loop that samples, retrains and opens batches while the server runs."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["start", "stop"])
        add_settings(parser, Policy, without=["model"])

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        if options["action"] == "start":
            changes = self.batch_options(project, options, Policy, progress)
            loop_policy.start_loop(project, policy_of(project).but(**changes), by_operator=True)
            progress.log("The loop is on. It turns while `stepmark serve`, or the scheduler, is running.")
        else:
            loop_policy.stop_loop(project)
            progress.log("The loop is off.")
        return loop_state(project)
