"""Making tasks of gold questions, and choosing when a labeler gets a hidden one.

Each labeler counts down a random number of real tasks to their next gold one. So gold is the same share of
everyone's work, whatever the batch or the team, and has no rhythm to learn.
"""

import math
import random
from collections import Counter

from django.db.models import Count, Exists, OuterRef, Q

from annotation.domain.corpus import annotations, availability
from annotation.domain.labeling import offers, suggestions
from annotation.models import Batch, Gold, Lease, Membership, Project, Role, Solution, Task, prepared

ASKABLE = Q(Exists(Solution.objects.filter(availability.LABELABLE, pk=OuterRef("solution"))), active=True)
# The most real tasks that follow a gold one which got no answer.
SHORT_GAP = 3

chance: random.Random = random.SystemRandom()


def in_use(project: Project) -> Counter[str]:
    """How many questions can be asked, for each use."""
    counts = prepared.every(
        lambda pk: Gold.objects.filter(ASKABLE, project=pk).values_list("use").annotate(Count("pk")),
        project.pk,
    )
    return Counter(dict(counts))


def screening_task(member: Membership) -> Task | None:
    answered = Q(task__gold__isnull=False, state=Lease.State.SUBMITTED)
    return _new_task(member, Q(use=Gold.Use.SCREENING), answered, None)


def hidden_task(
    member: Membership, batch: Batch, with_suggestion: bool = False, conversation: bool = False
) -> Task | None:
    """A task that passes for one of the batch's, from a question that the member has never seen.

    It is a conversation, and shows a suggestion, just when the real task would have, so that neither gives
    it away.
    """
    if not _gets_hidden_gold(member):
        return None
    reported = annotations.reported_problems(member.project_id, member.pk)
    which = Q(use=Gold.Use.HIDDEN, solution__messages__isnull=not conversation)
    which &= ~Q(solution__problem__in=reported)
    if with_suggestion:
        which &= Q(solution__in=suggestions.available(batch).values("solution"))
    return _new_task(member, which, Q(), batch, with_suggestion)


def _new_task(
    member: Membership, which: Q, used_up: Q, batch: Batch | None, with_suggestion: bool = False
) -> Task | None:
    """From a random one of the questions, without those on which the member has a `used_up` lease."""
    met = Lease.objects.filter(used_up, member=member, task__solution=OuterRef("solution"))
    unseen = member.project.gold.filter(ASKABLE, which, ~Exists(met)).order_by("pk")
    ids = list(unseen.values_list("pk", flat=True))
    if not ids:
        return None
    question = Gold.objects.select_related("solution").get(pk=chance.choice(ids))
    solution = question.solution
    task = Task(batch=batch, problem_id=solution.problem_id, solution=solution, gold=question)
    if batch and (found := offers.find_paths(batch, {solution.pk: solution.problem_id}).get(solution.pk)):
        task.paths = found.paths
    if batch and with_suggestion:
        suggestions.freeze(batch, [task])
        task.shows_suggestion = task.suggestion is not None
    task.save()
    return task


def _gets_hidden_gold(member: Membership) -> bool:
    return member.role == Role.LABELER and member.project.gold_percent > 0


def count_down(member: Membership) -> bool:
    """Count a task that the member is about to get. Returns whether it should be a gold one."""
    project, left = member.project, member.gold_countdown
    mean_gap = 100 / max(1, project.gold_percent) - 1
    longest_gap = 2 * mean_gap - 1
    if not left and not (_gets_hidden_gold(member) and in_use(project)[Gold.Use.HIDDEN]):
        _set_countdown(member, None)
        return left == 0
    if left is None:
        left = chance.randrange(math.ceil(mean_gap))
    if left:
        # An admin may have raised the share since this gap was drawn.
        _set_countdown(member, min(left, math.ceil(longest_gap)) - 1)
        return False
    # Rounding at random keeps the mean.
    _set_countdown(member, int(chance.uniform(1, longest_gap) + chance.random()))
    return True


def ask_again_soon(member: Membership) -> None:
    """Bring the next gold task forward, so that leaving one unanswered is no way round them."""
    if member.gold_countdown:
        _set_countdown(member, min(member.gold_countdown, chance.randint(1, SHORT_GAP)))


def _set_countdown(member: Membership, tasks: int | None) -> None:
    if tasks != member.gold_countdown:
        member.gold_countdown = tasks
        prepared.save(member, "gold_countdown")
