import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.exchange import exporting
from annotation.domain.exchange.label_filters import Options
from annotation.management.base import ProjectCommand, add_settings, given_settings
from annotation.management.files import written
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Write a project's labels or solutions to a file."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
        add_settings(parser, Options)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, path = projects.find(options["project"]), options["output"]
        to_stdout = path is None or str(path) == "-"
        if to_stdout and options["json"]:
            raise Refusal("With --json, name a file for the export with -o.")
        wanted = Options(**given_settings(options, Options))
        records, _, notice = exporting.begin(project, wanted)
        exporting.audit_export(project, wanted, None)
        if to_stdout:
            sys.stdout.buffer.writelines(record.encode() for record in records)
            if notice:
                print(f"stepmark: {notice}", file=sys.stderr)
            return {}
        count = 0
        with written(path) as file:
            for count, record in enumerate(records, start=1):
                file.write(record.encode())
                progress.advance("Exporting", count)
        progress.log(f"Wrote {count:,} records to {path}.")
        if notice:
            progress.log(notice)
        return {"path": str(path), "records": count, **({"notice": notice} if notice else {})}
