"""What a task puts in front of a labeler. Nothing else about a task may reach one."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from annotation.domain.corpus import availability
from annotation.domain.labeling import suggestions, transcripts
from annotation.models import Batch, Lease, Task
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Mode
from rewardmodel.labels.submissions import MAX_CANDIDATES, Offer
from rewardmodel.labels.tags import Tagging, clean_tags

MAX_PATHS = 16
# A query reads few problems, since each may have thousands of samples.
PROBLEMS_A_QUERY = 50


@dataclass(frozen=True)
class Question:
    problem: str
    answer: str | None
    thinking: str
    offer: Offer
    has_fresh: bool = False
    suggestion: suggestions.Suggestion | None = None
    transcript: transcripts.Transcript | None = None


def question(lease: Lease) -> Question:
    task = lease.task
    mode = Mode(task.batch.mode) if task.batch else Mode.PHASE_2
    solution, problem = task.solution, task.problem
    # The turns leave out the problem's text, and this saves a query for it.
    solution.problem = problem
    if transcript := transcripts.transcript(solution.turns):
        # Another turn would have got another reply, so a conversation has no candidates to choose among.
        offer = Offer(
            Mode.EVERY_STEP if mode is Mode.PHASE_1 else mode, [solution.steps], (), _tagging(lease)
        )
    else:
        offer = Offer(mode, task.paths or [solution.steps], lease.fresh_paths, _tagging(lease))
    thinking = "" if offer.mode is Mode.PHASE_1 else solution.thinking
    has_fresh = bool(task.batch and task.batch.fresh and not transcript)
    return Question(
        problem.text, problem.answer or None, thinking, offer, has_fresh, suggestions.shown(task), transcript
    )


def _tagging(lease: Lease) -> Tagging:
    """The project's rules. A correction may keep a tag that has since left the project's list."""
    tagging = lease.member.project.tagging
    if lease.state != Lease.State.SUBMITTED or not lease.draft:
        return tagging
    given = [tag for step in lease.draft.get("steps", ()) for tag in step.get("tags", ())]
    return replace(tagging, tags=clean_tags([*tagging.tags, *given]))


class Paths(NamedTuple):
    steps_digest: str
    """The digest of the task's own solution, which may be split again before the task is stored."""
    paths: list[list[str]]


def offers_candidates(batch: Batch) -> bool:
    return batch.mode == Mode.PHASE_1 or batch.alternatives


def find_paths(batch: Batch, problems: Mapping[int, int]) -> dict[int, Paths]:
    """For each solution, the solutions that give its task candidates. `problems` maps it to its problem."""
    if not offers_candidates(batch):
        return {}
    found = {}
    rows = availability.labelable(batch.project).order_by("problem", "pk")
    for chunk in batched(sorted(set(problems.values())), PROBLEMS_A_QUERY):
        samples = rows.filter(problem__in=chunk)
        conversations = set(samples.filter(messages__isnull=False).values_list("pk", flat=True))
        for _, group in groupby(samples.values_list("problem", "pk", "steps_digest", "steps"), itemgetter(0)):
            siblings = list(group)
            tree = _PrefixTree([steps for _, pk, _, steps in siblings if pk not in conversations])
            for _, solution_id, steps_digest, steps in siblings:
                if solution_id in conversations:
                    found[solution_id] = Paths(steps_digest, [steps])
                elif solution_id in problems:
                    chance = random.Random(f"{batch.seed}:{solution_id}")
                    found[solution_id] = Paths(steps_digest, _paths(Mode(batch.mode), steps, tree, chance))
    return found


class _PrefixTree:
    """The solutions that begin in one way, grouped by their next step when that is first asked for."""

    def __init__(self, solutions: list[list[str]], depth: int = 0) -> None:
        self.solutions, self.depth = solutions, depth

    @cached_property
    def branches(self) -> dict[str, "_PrefixTree"]:
        by_step = defaultdict(list)
        for steps in self.solutions:
            if len(steps) > self.depth:
                by_step[steps[self.depth]].append(steps)
        return {step: _PrefixTree(group, self.depth + 1) for step, group in by_step.items()}


def _paths(mode: Mode, own: list[str], tree: _PrefixTree, chance: random.Random) -> list[list[str]]:
    levels = [tree]
    for step in own:
        if len(levels[-1].solutions) == 1:
            break
        levels.append(levels[-1].branches[step])
    # Those that stay with the picked solution longest give it candidates at the most steps.
    paths, taken = [own], {id(own)}
    for level in reversed(levels):
        for steps in chance.sample(level.solutions, min(len(level.solutions), MAX_PATHS)):
            if id(steps) not in taken and len(paths) < MAX_PATHS:
                taken.add(id(steps))
                paths.append(steps if mode is Mode.PHASE_1 else steps[: level.depth + 1])
        if len(paths) == MAX_PATHS:
            break
    if mode is Mode.PHASE_1:
        # The picked solution is always on offer, but not always first.
        paths.insert(chance.randrange(min(len(paths), MAX_CANDIDATES)), paths.pop(0))
    return paths


def freeze_paths(
    batch: Batch, tasks: Sequence[Task], found: Mapping[int, Paths], digests: Mapping[int, str]
) -> None:
    """Copy into each task the solutions that give its candidates, which may be split again later.

    `found` was looked up earlier. A solution whose steps have since changed, by `digests`, is looked up anew.
    """
    if not offers_candidates(batch):
        return
    stale = {
        task.solution_id: task.problem_id
        for task in tasks
        if task.solution_id not in found or found[task.solution_id].steps_digest != digests[task.solution_id]
    }
    anew = find_paths(batch, stale)
    for task in tasks:
        task.paths = (anew if task.solution_id in stale else found)[task.solution_id].paths
