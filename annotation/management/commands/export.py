from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import exporting, projects
from annotation.management.base import ProjectCommand
from annotation.models import Annotation
from rewardmodel.errors import Refusal
from rewardmodel.progress import Progress


class Command(ProjectCommand):
    help = "Write a project's labels or solutions as JSON Lines."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--format", choices=list(map(str, exporting.Format)), default="prm800k", help="default prm800k")
        add("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
        add("--source", choices=[*Annotation.Source.values, exporting.ALL_SOURCES], default="human")
        add("--agreed", action="store_true", help="of machines' labels, only those on which two ways agree")
        add("--resolved", action="store_true", help="only the one label of each solution that training uses")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, path = projects.find(options["project"]), options["output"]
        lines = exporting.lines(
            project,
            exporting.Format(options["format"]),
            options["source"],
            options["resolved"],
            options["agreed"],
        )
        if path is None or str(path) == "-":
            if options["json"]:
                raise Refusal("With --json, name a file for the export with -o.")
            for line in lines:
                self.stdout.write(line)
            return {}
        try:
            count = _write(lines, path, progress)
        except OSError as error:
            raise Refusal(f"Cannot write {path}: {error.strerror}.") from None
        progress.log(f"Wrote {count:,} records to {path}.")
        return {"path": str(path), "records": count}


def _write(lines: Iterable[str], path: Path, progress: Progress) -> int:
    # An earlier export is replaced only by a whole one. A pipe or a device is written as it is.
    special = path.is_symlink() or (path.exists() and not path.is_file())
    partial = path if special else path.with_name(f"{path.name}.partial")
    count = 0
    try:
        with partial.open("w", encoding="utf-8", newline="") as file:
            for count, line in enumerate(lines, start=1):
                file.write(line)
                progress.advance("Exporting", count)
        if not special:
            partial.replace(path)
    finally:
        if not special:
            partial.unlink(missing_ok=True)
    return count
