"""Identical samples. Each counts in a vote, but one of them, the original, gets the tasks and labels.

The original is the first that was stored, unless another has tasks or labels already.
"""

from collections.abc import Collection, Hashable, Iterable

from annotation.domain.corpus import availability
from annotation.models import Project, Solution, bulk

# All that this module reads of a solution.
COLUMNS = ("problem", "steps_digest", "truncated", "duplicate_of")


class Originals:
    """The originals among some solutions, stored or not, found by their content."""

    def __init__(self, stored: Iterable[Solution] = ()) -> None:
        self._by_content: dict[Hashable, Solution] = {}
        for solution in sorted(stored, key=lambda solution: solution.pk):
            if solution.duplicate_of_id is None:
                self.add(solution)

    def add(self, solution: Solution) -> Solution | None:
        """Return the solution's original, or None if it is the first of its kind and so becomes one."""
        original = self._by_content.setdefault(_content(solution, solution.truncated), solution)
        return None if original is solution else original

    def for_a_label(self, solution: Solution) -> Solution | None:
        """The original with the same steps. A label does not say if its solution was truncated."""
        whole, truncated = (self._by_content.get(_content(solution, cut)) for cut in (False, True))
        return whole or truncated


def _content(solution: Solution, truncated: bool) -> Hashable:
    # A truncated solution cannot be labelled, so it must not stand for a whole one with the same steps.
    return solution.problem_id or solution.problem.digest, solution.steps_digest, truncated


def stored_original(solution: Solution) -> Solution | None:
    """The stored solution of which this unsaved one would be a duplicate."""
    alike = Solution.objects.published().filter(
        problem=solution.problem_id, steps_digest=solution.steps_digest, duplicate_of=None
    )
    return Originals(alike).add(solution)


def relink(project: Project, problem_ids: Collection[int]) -> None:
    """Find the originals among these problems' solutions anew. The caller holds the project's lock."""
    solutions = Solution.objects.of(project).filter(problem__in=problem_ids).only(*COLUMNS)
    free = set(availability.untouched(solutions, machines_too=True).values_list("pk", flat=True))
    rows = list(solutions.order_by("pk"))
    originals, changed = Originals(row for row in rows if row.pk not in free), []
    for solution in (row for row in rows if row.pk in free):
        original = originals.add(solution)
        if solution.duplicate_of_id != (original and original.pk):
            solution.duplicate_of = original
            changed.append(solution)
    bulk.update(changed, "duplicate_of")
