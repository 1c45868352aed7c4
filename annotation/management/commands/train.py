from dataclasses import asdict
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain import projects, training, work
from annotation.management.base import ProjectCommand
from annotation.models import Job
from rewardmodel.progress import Progress
from rewardmodel.settings import Preset, TrainingSettings


class Command(ProjectCommand):
    help = "Train a process reward model on the project's labels."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--kind", choices=["prm"], default="prm", help="the kind of model")
        add(
            "--base-model",
            metavar="M",
            help="a Hugging Face name, a folder or `tiny`; default, the last one used",
        )
        add(
            "--preset",
            choices=list(map(str, Preset)),
            help="default quick on a CPU, lora on a GPU, full for tiny",
        )
        add("--epochs", type=int, metavar="N")
        add("--learning-rate", type=float, metavar="R")
        add(
            "--max-tokens",
            type=int,
            metavar="N",
            help="the longest problem and solution that the model reads",
        )
        add("--seed", type=int, default=0, metavar="K")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        given = {name: options[name] for name in ("preset", "epochs", "learning_rate", "max_tokens", "seed")}
        settings = TrainingSettings(options["base_model"] or training.default_base(project), **given)
        result = work.run_inline(
            project, Job.Kind.TRAIN, Job.Lane.MODEL, {"training": asdict(settings)}, progress
        )
        progress.log(f"It is saved in {result['path']}")
        return result
