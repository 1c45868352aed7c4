"""Identical samples. Each counts in a vote, but one of them, the original, gets the tasks and labels."""

from annotation.models import (
    Problem,
    Project,
    Solution,
)


def original(project: Project, problem: Problem, steps_digest: str) -> Solution | None:
    whole = Solution.objects.of(project).filter(problem=problem, truncated=False)
    return whole.filter(steps_digest=steps_digest, duplicate_of=None).first()
