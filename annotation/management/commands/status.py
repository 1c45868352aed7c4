from dataclasses import asdict
from typing import Any

from annotation.domain.core import projects
from annotation.domain.loop import overview
from annotation.management.base import ProjectCommand
from rewardmodel.core.progress import Progress

# The pages' words for the keys of `--json`.
WORDS = {"annotations": "labels", "generation": "batches", "human": "by people", "model": "by machines"}


class Command(ProjectCommand):
    help = "Show a project's counts and the next thing to do."

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        status = asdict(overview.status(projects.find(options["project"])))
        for name, value in status.items():
            if isinstance(value, dict):
                value = (
                    ", ".join(f"{count:,} {WORDS.get(kind, kind)}" for kind, count in value.items()) or None
                )
            elif isinstance(value, bool):
                value = "on" if value else "off"
            if value != "":
                progress.log(
                    f"{WORDS.get(name, name.replace('_', ' ')):<16}{'none' if value is None else value}"
                )
        return status
