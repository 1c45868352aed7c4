from collections.abc import Iterator
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.core import projects
from annotation.domain.learning import evaluating, registry
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand
from annotation.management.files import written
from annotation.templatetags.display import decimal, points
from rewardmodel.core.progress import Progress
from rewardmodel.evaluation import notes
from rewardmodel.evaluation.table import to_csv
from rewardmodel.scoring.scores import Reduce


class Command(ModelCommand):
    help = "Measure a model on the test problems, beside trivial baselines."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add(
            "--reduce", choices=list(map(str, Reduce)), help="default: the model's own score, a PRM's product"
        )
        add("--orm", metavar="M", help="the id of an ORM to show beside it; default, the newest")
        add("--csv", type=Path, metavar="FILE", help="also write the report as CSV")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        orm = registry.find(project, options["orm"]) if options["orm"] else None
        given = evaluating.parameters(
            project, self.model(project, options, progress), orm, options["reduce"] or ""
        )
        result = job_runner.run_inline(evaluating.EVALUATE, project, given, progress)
        report = evaluating.document(project.evaluations.get(pk=result["evaluation"]))
        if path := options["csv"]:
            with written(path) as file:
                file.write(to_csv(report).encode())
        for line in _summary(report):
            progress.log(line)
        return report


def _summary(report: dict[str, Any]) -> Iterator[str]:
    if curves := report["best_of_n"]:
        yield f"Right answers in per cent, on {report['pool']['problems']:,} test problems:"
        rows = [["N", *curves["1"]], *([n, *map(points, methods.values())] for n, methods in curves.items())]
        yield from ("".join(f"{cell:>10}" for cell in row) for row in rows)
        yield from notes.on_best_of_n(report)
    if found := report.get("first_error"):
        baselines = "".join(f", {name} rule {points(f1)}" for name, f1 in found["baselines"].items())
        chosen = "chosen on validation labels" if found["threshold_solutions"] else "the default"
        yield f"First-error F1 {points(found['f1'])}{baselines}."
        yield f"Its threshold is {found['threshold']:.3f}, {chosen}."
        if found["flagged"] and found["flagged"]["warning"]:
            yield f"Warning: {found['flagged']['warning']}"
        yield f"Step AUC {decimal(found['step_auc'])}, and {decimal(found['baseline_step_auc'])} by position."
    yield from notes.on_labels(report)
    yield f"The whole report is evaluation {report['evaluation']}, on the model's page."
