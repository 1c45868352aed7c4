"""Groups: the trials of one task, which may each word their problem differently.

A group's name is text or a number, and 7 is the same group as "7".
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from annotation.models import Problem, Project, Solution

# What `name` takes, as a query's columns.
COLUMNS = ("group", "problem__group")


def name(own: Any, of_its_problem: Any) -> str | None:
    """A solution's group. Best-of-N and the cap on picks go by it, or without one by the problem."""
    group = of_its_problem if own is None else own
    return None if group is None else str(group)


class Linked(NamedTuple):
    """Groups that share problems, directly or through others, and all their problems. They share a split."""

    groups: set[str]
    problems: set[int]


def linked(project: Project, more: Iterable[tuple[int, Any]] = ()) -> Iterator[Linked]:
    """`more` are further pairs of a problem's id and a group that it is in."""
    stored = chain(
        Problem.objects.of(project).filter(group__isnull=False).values_list("pk", "group"),
        Solution.objects.of(project).filter(group__isnull=False).values_list("problem", "group").distinct(),
    )
    neighbours: dict[int | str, set[int | str]] = defaultdict(set)
    for problem, group in chain(stored, more):
        neighbours[problem].add(str(group))
        neighbours[str(group)].add(problem)
    for start in list(neighbours):
        members, waiting = set(), [start] if start in neighbours else []
        while waiting:
            members.add(member := waiting.pop())
            waiting += neighbours.pop(member, ())
        if members:
            problems = {member for member in members if isinstance(member, int)}
            yield Linked({member for member in members if isinstance(member, str)}, problems)
