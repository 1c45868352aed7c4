from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.corpus import acceptances
from annotation.domain.judging import accepting
from annotation.domain.loop.batch_selection import OPEN_BATCH
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Accept the judges' surest verdicts, as far as people's audit bounds the error."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_settings(parser, accepting.Bound)
        instead = parser.add_mutually_exclusive_group().add_argument
        instead("--preview", action="store_true", help="only say what would be accepted")
        instead(
            "--audit", type=int, metavar="N", help="only open a uniform, blind batch of N judged solutions"
        )
        instead("--withdraw", action="store_true", help="only take back what was accepted")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        if options["audit"] is not None:
            return job_runner.run_inline(
                OPEN_BATCH, project, accepting.audit_plan(project, options["audit"]), progress
            )
        if options["withdraw"]:
            projects.require_not_archived(project)
            count = acceptances.withdraw(project, None)
            progress.log(f"Verdicts withdrawn: {count:,}." if count else "No verdict was accepted.")
            return {"withdrawn": count}
        if options["max_error"] is None:
            raise Refusal("Give the largest error, such as --max-error 0.1.")
        bound = accepting.Bound(**given_settings(options, accepting.Bound))
        report = (
            accepting.preview(project, bound)
            if options["preview"]
            else accepting.accept(project, bound, None)
        )
        progress.log(report["message"])
        if report["accepted"] and not options["preview"]:
            progress.log(f"They are accepted. Left for people: {report['left']:,}.")
        return report
