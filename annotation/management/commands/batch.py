from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.labeling.batch_settings import BatchPlan, BatchSettings
from annotation.domain.loop.batch_selection import OPEN_BATCH, PREVIEW_BATCH
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand, add_settings
from rewardmodel.core.progress import Progress


class Command(ModelCommand):
    help = "Open the next labeling batch from train problems."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_settings(parser, BatchSettings, without=["model"], required=["size"])
        parser.add_argument("--preview", action="store_true", help="only say what would be picked")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        plan = BatchPlan(**self.batch_options(project, options, BatchSettings, progress))
        plan = plan.or_mode(project.default_mode)
        return job_runner.run_inline(
            PREVIEW_BATCH if options["preview"] else OPEN_BATCH, project, plan, progress
        )
