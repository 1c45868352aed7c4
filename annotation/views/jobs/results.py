"""Results that a template cannot show as they are stored, laid out for the job's page."""

from typing import Any

from annotation.domain.generation.best_of_n import SAMPLE_AND_RANK
from annotation.domain.learning.pasted_solutions import SCORE_PASTED
from annotation.domain.loop.batch_selection import PREVIEW_BATCH
from annotation.models import Job, Solution
from annotation.views.corpus import comparison
from annotation.views.learning import plots

# Of the solutions that were sent to be scored. The API gives all.
SHOWN = 10


def _pasted_scores(job: Job) -> dict[str, Any]:
    pairs = zip(job.parameters["solutions"][:SHOWN], job.result["solutions"], strict=False)
    return {
        "pasted": [
            (given["problem"], result, comparison.rows(result["steps"], [], result["step_scores"]))
            for given, result in pairs
        ]
    }


def _ranked_samples(job: Job) -> dict[str, Any]:
    results = job.result["solutions"]
    return {
        "ranked": [
            (result, comparison.rows(result["steps"], [], result["step_scores"])) for result in results
        ]
    }


def _batch_preview(job: Job) -> dict[str, Any]:
    picks = job.result["picks"]
    solutions = Solution.objects.select_related("problem").in_bulk([pick["solution"] for pick in picks])
    # Their import may have been undone since.
    shown = [(pick, solutions[pick["solution"]]) for pick in picks if pick["solution"] in solutions]
    return {"preview": plots.survey(job.result) | {"picks": shown}}


def context(job: Job) -> dict[str, Any]:
    lay_out = {
        SCORE_PASTED.name: _pasted_scores,
        SAMPLE_AND_RANK.name: _ranked_samples,
        PREVIEW_BATCH.name: _batch_preview,
    }.get(job.kind)
    return lay_out(job) if lay_out else {}
