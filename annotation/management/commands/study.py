import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.loop import studying
from annotation.domain.runtime import job_runner
from annotation.management.base import ProjectCommand, add_settings, given_settings
from annotation.management.files import written
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.studies.catalog import Name

USUAL_PROCESSES = min(os.cpu_count() or 1, 4)


class Command(ProjectCommand):
    help = "Run one of the paper's experiments. After an interruption, the same command goes on."
    without_a_project = "practice problems, made offline"

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("name", metavar="NAME", choices=list(map(str, Name)), help=", ".join(Name))
        super().add_arguments(parser)
        add("--quick", action="store_true", help="fewer seeds, sizes and samples")
        add("-o", "--output", type=Path, default=Path("studies"), metavar="DIR", help="default: studies")
        add("--processes", type=int, metavar="N", help="for practice problems; default, one a core, up to 4")
        add("--base-model", metavar="M", help="for a project; default, that of its newest model")
        add(
            "--teacher",
            metavar="M",
            help="for a project: a PRM's id, or `imported`; default, the promoted model",
        )
        add_settings(
            parser, studying.Experiment, without=("name", "quick", "practice", "base_model", "teacher")
        )

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"]) if options["project"] else None
        given = given_settings(options | {"practice": not project}, studying.Experiment)
        experiment = studying.Experiment(**given)
        studying.check(project, experiment)
        if not project and (experiment.base_model or experiment.teacher or experiment.pooling):
            raise Refusal(
                "Practice problems bring their own base, pooling and teacher. Name a project to choose them."
            )
        try:
            options["output"].mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Refusal(f"Cannot make the folder {options['output']}: {error.strerror}.") from None
        if project:
            result = job_runner.run_inline(studying.STUDY, project, experiment, progress)
            done = project.studies.get(pk=result["study"])
            report, files = done.report, studying.files(done)
        else:
            report, files = _on_practice_problems(
                experiment, options["processes"] or USUAL_PROCESSES, progress
            )
        paths = {ending: options["output"] / f"{experiment.name}.{ending}" for ending in files}
        for ending, path in paths.items():
            with written(path) as file:
                file.write(files[ending].encode())
        progress.log(f"The paper: {report['paper']}")
        progress.log(f"Wrote {', '.join(map(str, paths.values()))}.")
        return {
            **report,
            "figure": str(paths["svg"]),
            "table": str(paths["csv"]),
            "report": str(paths["json"]),
        }


def _on_practice_problems(
    experiment: studying.Experiment, processes: int, progress: Progress
) -> tuple[dict[str, Any], dict[str, str]]:
    progress.advance("Preparing the study")
    from rewardmodel.studies import practice, runner  # `stepmark --help` should not wait for torch

    with runner.OnThisMachine(processes, progress) as performer:
        material = practice.prepare(
            studying.workspace(), experiment.quick, progress, experiment.practice_setting
        )
        report = runner.Study(experiment.name, material, experiment.quick, experiment.seeds).report(performer)
    for finding in report["findings"]:
        progress.log(finding)
    return report, runner.files(report)
