"""The groups that an import states, and the one split that each group's problems then get."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from annotation.domain.corpus import groups, splits
from annotation.models import Import, Problem, Solution, bulk
from rewardmodel.core.records import Split
from rewardmodel.core.validation import digest

GET_A_GROUP = "Stored solutions that get their group from the file"
KEEP_THEIR_GROUP = "Solutions that keep their stored group, though the file has another"
JOIN_THEIR_GROUP = "New problems that take the split of their group, though the file has another"
MOVED = "Stored problems that move to the split of their group"
AFTER_TRAINING = (
    "Of those, held-out problems whose group a model has trained on, so that its figures were too good"
)


class Grouping:
    """Collects the groups while the file is staged. Stored rows change only when it is published."""

    def __init__(self, origin: Import, notes: Counter[str]) -> None:
        self.origin, self.notes = origin, notes
        self._memberships: dict[tuple[int, Any], None] = {}
        self._solutions: list[Solution] = []

    def add_problem(self, problem: Problem, group: Any) -> None:
        if group is not None:
            self._memberships[problem.pk, group] = None

    def add_stored_solution(self, solution: Solution, group: Any) -> None:
        if group is not None and solution.group is None:
            solution.group = group
            self._solutions.append(solution)
        elif group is not None and str(group) != str(solution.group):
            self.notes[KEEP_THEIR_GROUP] += 1

    def apply(self, stated_split: Callable[[str], Split | None]) -> int:
        """Return how many stored rows changed. The import is published, and its project is locked."""
        if not self._memberships:
            return 0
        bulk.update(self._solutions, "group")
        self.notes[GET_A_GROUP] += len(self._solutions)
        columns = ("digest", "split", "origin", "group", "trained_on")
        problems = {p.pk: p for p in Problem.objects.of(self.origin.project).only(*columns)}
        joined = []
        for pk, group in self._memberships:
            if problems[pk].group is None:
                problems[pk].group = group
                joined.append(problems[pk])
        bulk.update(joined, "group")

        changed = {problem.pk for problem in joined if problem.origin_id != self.origin.pk}
        moves: dict[Split, list[int]] = defaultdict(list)
        for linked in groups.linked(self.origin.project, self._memberships):
            members = [problems[pk] for pk in linked.problems]
            stored = {p.pk: Split(p.split) for p in members if p.origin_id != self.origin.pk}
            stated = {
                p.pk: split for p in members if p.pk not in stored and (split := stated_split(p.digest))
            }
            # Where they differ, train comes before validation and test: nothing leaks by moving that way.
            by_hash = splits.hash_split(digest(min(linked.groups)))
            target = min((stored or stated).values(), key=list(Split).index, default=by_hash)
            moving = [problem.pk for problem in members if problem.split != target]
            moves[target] += moving
            moved = [pk for pk in moving if pk in stored]
            changed.update(moved)
            self.notes[JOIN_THEIR_GROUP] += sum(pk in stated for pk in moving)
            self.notes[MOVED] += len(moved)
            self.notes[AFTER_TRAINING] += len(moved) if any(p.trained_on for p in members) else 0
        for split, ids in moves.items():
            splits.set_split(ids, split)
        return len(self._solutions) + len(changed)
