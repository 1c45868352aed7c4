from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.mending.undoing import plan
from annotation.domain.mending.undoing.outlook import Choices, Outlook
from annotation.domain.mending.undoing.undo import UNDO_IMPORT, UndoRequest
from annotation.domain.runtime import job_runner
from annotation.management import confirming
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Undo an import: its rows go, and what it overwrote comes back."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", type=int, metavar="ID", help="the `import` that `import --json` printed")
        super().add_arguments(parser)
        add_settings(parser, Choices)
        parser.add_argument("--preview", action="store_true", help="only say what would go")
        confirming.add_yes(parser)

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        request = UndoRequest(origin=options["id"], choices=Choices(**given_settings(options, Choices)))
        # After an undo that was cut short, only hidden rows are left, and the job deletes them.
        if options["preview"] or not project.imports.filter(pk=request.origin, published=False).exists():
            outlook = Outlook(plan.find(project, request.origin), request.choices)
            said = [f"Import {request.origin} is {outlook.origin}.", *outlook.in_words(), *outlook.notes()]
            if options["preview"]:
                for line in (*said, *outlook.questions()):
                    progress.log(line)
                return {"project": project.slug, **outlook.report()}
            outlook.require_choices()
            confirming.confirm(options, " ".join(said))
            request.work_seen = sum(outlook.plan.lost_work().values())
        return {"project": project.slug, **job_runner.run_inline(UNDO_IMPORT, project, request, progress)}
