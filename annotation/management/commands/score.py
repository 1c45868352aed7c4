from typing import Any

from annotation.domain.core import projects
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand
from annotation.models import Job
from rewardmodel.core.progress import Progress


class Command(ModelCommand):
    help = "Score every solution that a model has not scored yet."

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        model = self.model(project, options, progress)
        result = job_runner.run_inline(project, Job.Kind.SCORE, Job.Lane.MODEL, {"model": model.pk}, progress)
        if not result["scored"]:
            progress.log("There was nothing new to score.")
        return result
