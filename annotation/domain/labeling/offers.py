"""What a task puts in front of a labeler. Nothing else about a task may reach one."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from annotation.models import Batch, Lease, Solution, Task
from rewardmodel.core.records import Mode
from rewardmodel.labels.submissions import MAX_CANDIDATES, Offer

MAX_PATHS = 16


@dataclass(frozen=True)
class Question:
    problem: str
    answer: str | None
    thinking: str
    offer: Offer
    has_fresh: bool = False


def question(lease: Lease) -> Question:
    task = lease.task
    mode = Mode(task.batch.mode) if task.batch else Mode.PHASE_2
    offer = Offer(mode, task.paths or [task.solution.steps], lease.fresh_paths)
    thinking = "" if mode is Mode.PHASE_1 else task.solution.thinking
    return Question(
        task.problem.text, task.problem.answer or None, thinking, offer, bool(task.batch and task.batch.fresh)
    )


def freeze_paths(batch: Batch, tasks: Sequence[Task]) -> None:
    """Copy into each task the solutions that give its candidates, which may be split again later."""
    if batch.mode != Mode.PHASE_1 and not batch.alternatives:
        return
    solutions = Solution.objects.of(batch.project).filter(
        duplicate_of=None, step_count__gt=0, truncated=False
    )
    by_problem: dict[int, dict[int, list[str]]] = defaultdict(dict)
    rows = solutions.filter(problem__in={task.problem_id for task in tasks}).order_by("pk")
    for problem_id, solution_id, steps in rows.values_list("problem", "pk", "steps"):
        by_problem[problem_id][solution_id] = steps
    for task in tasks:
        own = by_problem[task.problem_id][task.solution_id]
        others = [steps for pk, steps in by_problem[task.problem_id].items() if pk != task.solution_id]
        chance = random.Random(f"{batch.seed}:{task.solution_id}")
        chance.shuffle(others)
        # Those that stay with the picked solution longest give it candidates at the most steps.
        others.sort(key=lambda steps: -_shared(own, steps))
        others = others[: MAX_PATHS - 1]
        if batch.mode == Mode.PHASE_1:
            # Always on offer, but not always first.
            others.insert(chance.randrange(min(len(others) + 1, MAX_CANDIDATES)), own)
            task.paths = others
        else:
            task.paths = [own, *(steps[: _shared(own, steps) + 1] for steps in others)]


def _shared(ours: Sequence[str], theirs: Sequence[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(ours, theirs, strict=False)) if a != b)
    return next(differing, min(len(ours), len(theirs)))
