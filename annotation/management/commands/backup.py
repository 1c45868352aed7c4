import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.runtime.backups import writing
from annotation.management.base import ResultCommand
from annotation.management.files import written
from rewardmodel.core.progress import Progress


class Command(ResultCommand):
    help = "Write every project, user, model and release to one file. People can work meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--allow-missing", action="store_true", help="go on without files that are lost")
        super().add_arguments(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        # Only its owner may read a backup, since it holds the hashes of passwords.
        os.umask(0o077)
        with written(path := options["file"]) as file:
            result = writing.write(file, progress, options["allow_missing"])
        progress.log(f"Wrote {result['rows']:,} rows and {result['files']:,} files to {path}.")
        for name in result["missing"]:
            progress.log(f"It lacks {name}, which is no longer in the storage.")
        return {"path": str(path), **result}
