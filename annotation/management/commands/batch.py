from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.labeling import batches
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand
from annotation.models import Job
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Mode
from rewardmodel.scoring.scores import Reduce
from rewardmodel.selection.strategies import Strategy


class Command(ModelCommand):
    help = "Open the next labeling batch from train problems."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--size", type=int, required=True, metavar="N", help="how many solutions to pick")
        add(
            "--strategy",
            choices=list(map(str, Strategy)),
            help="default convincing-wrong; uniform with no model",
        )
        add(
            "--reduce",
            choices=list(map(str, Reduce)),
            help="how step scores make a solution's; default product",
        )
        add("--per-problem", type=int, metavar="K", help="at most this many solutions of one problem")
        add("--seed", type=int, metavar="K", help="the same seed gives the same batch")
        add("--overlap", type=int, metavar="K", help="labels wanted for each solution; default 1")
        add("--wrong-share", type=float, metavar="F", help="of convincing-wrong's picks; default 0.8")
        add(
            "--fresh",
            action="store_true",
            help="let the project's generator add candidates while people label",
        )
        add("--preview", action="store_true", help="only say what would be picked")
        add("--mode", choices=list(map(str, Mode)), help="default phase-2")
        add(
            "--alternatives",
            action="store_true",
            help="in phase 2, also offer alternatives to the first error",
        )

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        names: tuple[str, ...] = (
            "size",
            "strategy",
            "reduce",
            "per_problem",
            "seed",
            "overlap",
            "mode",
            "alternatives",
        )
        names += ("wrong_share", "fresh")
        model = self.model(project, options, progress).pk if options["model"] else None
        plan = batches.Plan(
            model=model, **{name: options[name] for name in names if options[name] is not None}
        )
        kind = Job.Kind.PREVIEW_BATCH if options["preview"] else Job.Kind.BATCH
        return job_runner.run_inline(project, kind, batches.lane(project, plan), asdict(plan), progress)
