from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.corpus import regrading
from annotation.domain.jobs.job_types import NoParameters
from annotation.domain.runtime import job_runner
from annotation.management import confirming
from annotation.management.base import ProjectCommand
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Show which stored grades today's grader would change, and with --yes change them."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        confirming.add_yes(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        job_type = regrading.REGRADE if options["yes"] else regrading.PREVIEW_REGRADE
        result = job_runner.run_inline(job_type, projects.find(options["project"]), NoParameters(), progress)
        if not options["yes"] and result["examples"]:
            for example in result["examples"]:
                line = "  Solution {solution}, {from} to {to}: {answer!r:.60} against {reference!r:.60}"
                progress.log(line.format_map(example))
            progress.log("Nothing was changed. To change them, add --yes.")
        return {"applied": options["yes"], **result}
