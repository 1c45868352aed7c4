from typing import Any

from annotation.domain.core import projects
from annotation.domain.judging import comparison
from annotation.management.base import ProjectCommand
from annotation.templatetags.display import money, percent
from rewardmodel.core.progress import Progress


class Command(ProjectCommand):
    help = "Compare each judge with people, on uniformly picked solutions."

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        compared = comparison.compare(projects.find(options["project"]))
        for name, row in compared["judges"].items():
            cost = "" if row["cost"] is None else f" Cost: {money(row['cost'])}."
            progress.log(f"{name}: {_in_words(row)} Verdicts: {row['verdicts']:,}.{cost}")
        if len(compared["panel"]["judges"]) > 1:
            progress.log(f"The panel: {_in_words(compared['panel'])}")
        if compared["baseline"]["solutions"]:
            progress.log(f"Always the commonest verdict: {_in_words(compared['baseline'])}")
        if not compared["judges"]:
            progress.log(
                "There is no judge yet. Use `autolabel --with judge`, or `import --labels-by judge`."
            )
        return compared


def _in_words(row: dict[str, Any]) -> str:
    if not row["solutions"]:
        return "people have labelled none of its uniformly picked solutions."
    low, high = map(percent, row["interval"])
    return f"people's first error on {percent(row['first_error'])} ({low} to {high}) of {row['solutions']:,}."
