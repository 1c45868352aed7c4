from typing import Any

from annotation.domain.core import projects
from annotation.domain.learning import scoring
from annotation.domain.runtime import job_runner
from annotation.management.base import ModelCommand
from rewardmodel.core.progress import Progress


class Command(ModelCommand):
    help = "Score every solution that a model has not scored yet."

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        project = projects.find(options["project"])
        model = self.model(project, options, progress)
        return job_runner.run_inline(scoring.SCORE, project, scoring.ScoringRequest(model=model.pk), progress)
