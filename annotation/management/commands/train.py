from argparse import BooleanOptionalAction
from enum import EnumType
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import projects, training, work
from annotation.management.base import ProjectCommand
from annotation.models import Job
from rewardmodel.progress import Progress
from rewardmodel.settings import TINY


class Command(ProjectCommand):
    help = "Train a reward model on the project's labels or graded solutions."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        for setting in training.Recipe.described():
            how: dict[str, Any] = {"type": setting.type, "metavar": "M" if setting.type is str else "N"}
            if setting.type is bool:
                how = {"action": BooleanOptionalAction}
            elif isinstance(setting.type, EnumType):
                how = {"choices": list(map(str, setting.type)), "nargs": "+" if setting.many else None}
            parser.add_argument(f"--{setting.name.replace('_', '-')}", help=setting.description, **how)
        parser.add_argument(
            "--math-text", type=Path, metavar="FILE", help="Rows of mathematical text, to be read first."
        )

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        given = {name: options[name] for name in training.Recipe.model_fields if options[name] is not None}
        # A worker must find the same folder when it retrains from it.
        if (base := given.get("base_model", TINY)) != TINY and Path(base).is_dir():
            given["base_model"] = str(Path(base).resolve())
        parameters = training.parameters(project, training.Recipe(**given))
        parameters["path"] = str(options["math_text"] or "")
        result = work.run_inline(project, Job.Kind.TRAIN, Job.Lane.MODEL, parameters, progress)
        if (metrics := result["metrics"])["log_loss"] is not None:
            progress.log(
                f"Validation log loss {metrics['log_loss']:.3f}; "
                f"without reading the text, {metrics['baseline_log_loss']:.3f}."
            )
        progress.log(f"It is saved in {result['path']}")
        return result
