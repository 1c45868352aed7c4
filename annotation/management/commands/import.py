from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import projects, work
from annotation.management.base import ProjectCommand
from annotation.models import Job
from rewardmodel.errors import Refusal
from rewardmodel.formats.reading import Format
from rewardmodel.progress import Progress
from rewardmodel.records import Split


class Command(ProjectCommand):
    help = "Import problems, solutions and labels from a file, creating the project if new."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, metavar="FILE", help="JSON Lines, a JSON array, CSV or Parquet"
        )
        super().add_arguments(parser)
        parser.add_argument("--format", choices=list(map(str, Format)), help="default: told from the keys")
        parser.add_argument("--split", choices=list(map(str, Split)), help="for the file's new problems")
        parser.add_argument(
            "--map",
            action="extend",
            nargs=1,
            default=[],
            metavar="THEIRS=OURS",
            help="rename a key; repeatable",
        )

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        path = options["file"]
        if not path.is_file():
            raise Refusal(f"{path} is not a file.")
        parameters = {
            "path": str(path),
            "name": path.name,
            "format": options["format"],
            "split": options["split"],
            "mapping": options["map"],
        }
        project, created = projects.find_or_create(options["project"])
        try:
            report = work.run_inline(project, Job.Kind.IMPORT, Job.Lane.DATA, parameters, progress)
        except Refusal:
            if created:
                projects.remove_if_unused(project)
            raise
        return {"project": project.slug, **report}
