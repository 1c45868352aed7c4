from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.mending import answer_files
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.validation import storable

SHOWN = 20


class Command(ProjectCommand):
    help = "Correct reference answers from a file, and grade their problems' solutions again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="rows with `answer`, and `problem` or `number`"
        )
        super().add_arguments(parser)
        add_settings(parser, answer_files.Options)
        parser.add_argument("--preview", action="store_true", help="only say what would change")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, path = projects.find(options["project"]), options["file"]
        if not path.is_file():
            raise Refusal(f"{path} is not a file.")
        asked = answer_files.Options(**given_settings(options, answer_files.Options))
        request = answer_files.AnswersRequest(name=storable(path.name), options=asked, path=str(path))
        job_type = answer_files.CHECK_ANSWERS if options["preview"] else answer_files.CORRECT_ANSWERS
        result = job_runner.run_inline(job_type, project, request, progress)
        if changes := result["changes"]:
            if options["preview"]:
                progress.log(f"Reference answers that would change: {len(changes):,}.")
            lines = [f"Problem {pk}: from {before!r} to {after!r}" for pk, before, after in changes[:SHOWN]]
            more = ["--json lists the rest."] if len(changes) > SHOWN else []
            for line in (*lines, *more, *result["effects"], *result["notes"]):
                progress.log(line)
        return {"project": project.slug, **result}
