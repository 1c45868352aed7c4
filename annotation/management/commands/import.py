import shutil
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import uploads
from annotation.domain.exchange import importing, previewing
from annotation.management.base import ProjectCommand, add_settings, given_settings
from annotation.management.files import written
from annotation.management.imports import run_import
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Import problems, solutions and labels from files, creating the project if new."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add(
            "file",
            type=Path,
            nargs="+",
            metavar="FILE",
            help="JSON Lines, JSON, CSV, TSV, xlsx, Parquet or Arrow, packed or not; or a folder of them",
        )
        super().add_arguments(parser)
        add_settings(parser, importing.Options)
        add(
            "--rejects",
            type=Path,
            metavar="FILE",
            help="for skipped rows; default, NAME-rejects in this folder",
        )
        add("--preview", action="store_true", help="only say what the file holds")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        paths = options["file"]
        if missing := next((path for path in paths if not (path.is_file() or path.is_dir())), None):
            raise Refusal(f"{missing} is not a file or a folder.")
        asked = importing.Options(**given_settings(options, importing.Options))
        name = uploads.name_for([path.name or path.resolve().name for path in paths])
        parameters = importing.parameters(name, asked, *map(str, paths))
        job_type = previewing.PREVIEW_IMPORT if options["preview"] else importing.IMPORT
        project, report = run_import(job_type, options["project"], parameters, progress)
        if report.get("skipped"):
            origin = project.imports.get(pk=report["import"])
            rejects = options["rejects"] or Path(importing.rejects_name(origin))
            with origin.rejects.open("rb") as stored, written(rejects) as file:
                shutil.copyfileobj(stored, file)
            progress.log(f"The skipped rows are in {rejects}.")
            report["rejects"] = str(rejects)
        return {"project": project.slug, **report}
