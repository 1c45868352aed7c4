"""The bases that suit a CPU, each with the time that it would take to read a project's text."""

from statistics import fmean
from typing import NamedTuple

from django.db.models.functions import Coalesce, Length

from annotation.domain.corpus import annotations
from annotation.domain.labeling import batches
from annotation.models import Project, Solution
from rewardmodel.training import estimates

# The mean length of a solution is taken from this many.
SAMPLED = 200


class BaseTimes(NamedTuple):
    name: str
    labels: str
    pool: str


def offered(project: Project) -> list[BaseTimes]:
    """Return each base with rough times for the labelled solutions and for the pool."""
    newest = Solution.objects.of(project).order_by("-pk")[:SAMPLED]
    lengths = list(
        newest.values_list(Length(Coalesce("messages", "steps")) + Length("problem__text"), flat=True)
    )
    tokens = fmean(lengths or [0]) / estimates.CHARACTERS_PER_TOKEN
    counts = annotations.usable(project).count(), batches.pool(project).count()
    speed = estimates.flops_per_second()

    def time(base: estimates.Base, solutions: int) -> str:
        return estimates.roughly(estimates.forward_seconds(base.tuned_parameters, solutions * tokens, speed))

    return [BaseTimes(base.name, *(time(base, count) for count in counts)) for base in estimates.CPU_BASES]
