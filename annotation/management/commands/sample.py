from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import generators, projects
from annotation.domain.generation import sampling
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Sample solutions from a local model or a chat-completions server."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_settings(parser, sampling.SamplingSettings)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        settings = sampling.SamplingSettings(
            **generators.named(project, given_settings(options, sampling.SamplingSettings))
        )
        generators.trust(project, settings)
        sampling.check(project, settings)
        return job_runner.run_inline(sampling.SAMPLE, project, settings, progress)
