from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.learning import training
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Train a reward model on the project's labels or graded solutions."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add_settings(parser, training.Recipe)
        parser.add_argument(
            "--math-text", type=Path, metavar="FILE", help="Rows of mathematical text, to be read first."
        )

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        given = given_settings(options, training.Recipe)
        recipe = training.checked(project, training.Recipe(**given))
        parameters = training.TrainingRequest(training=recipe, path=str(options["math_text"] or ""))
        result = job_runner.run_inline(training.TRAIN, project, parameters, progress)
        if (metrics := result["metrics"])["log_loss"] is not None:
            progress.log(
                f"Validation log loss {metrics['log_loss']:.3f}; "
                f"without reading the text, {metrics['baseline_log_loss']:.3f}."
            )
        progress.log(f"It is saved in {result['path']}")
        return result
