import shutil
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.exchange import releases
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from annotation.management.files import written
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Freeze a named data set for the Hugging Face Hub, or write an earlier one again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", metavar="NAME", help="such as v1.0")
        super().add_arguments(parser)
        parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: P-NAME.zip")
        add_settings(parser, releases.Options)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project, name = projects.find(options["project"]), options["name"]
        given = given_settings(options, releases.Options)
        if given or not project.releases.filter(name=name).exists():
            parameters = releases.parameters(project, name, releases.Options(**given))
            job_runner.run_inline(releases.RELEASE, project, parameters, progress)
        release = releases.find(project, name)
        path = options["output"] or Path(releases.file_name(release))
        with written(path) as file, releases.open_with_audit(release, None) as stored:
            shutil.copyfileobj(stored, file)
        progress.log(f"Wrote {release}, as it was frozen on {release.created_at:%Y-%m-%d}, to {path}.")
        return {"release": name, "path": str(path), "records": release.records, "sha256": release.sha256}
