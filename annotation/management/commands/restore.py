from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.runtime.backups import restoring
from annotation.management.base import ResultCommand
from rewardmodel.core.progress import Progress


class Command(ResultCommand):
    help = "Fill an empty installation from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        super().add_arguments(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        result = restoring.restore(options["file"], progress)
        progress.log("Restored {rows:,} rows and {files:,} files, from {made_at}.".format_map(result))
        for name in result["missing"]:
            progress.log(f"It lacks {name}, which was lost before the backup was taken.")
        return result
