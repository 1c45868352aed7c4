"""Gold questions: making them, and mixing them unseen into a batch."""

import random
from collections import Counter
from collections.abc import Collection

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotation.domain.core import projects
from annotation.domain.corpus import annotations, availability
from annotation.domain.labeling import offers
from annotation.models import (
    Annotation,
    Batch,
    Gold,
    Lease,
    Membership,
    Project,
    Role,
    Solution,
    Task,
    prepared,
)
from annotation.models.fields import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.labels.agreement import agrees_with_gold


@transaction.atomic
def save(solution: Solution, first_errors: Collection[int], explanation: str, use: Gold.Use) -> Gold:
    """Make a solution a gold question, or change its answer. Earlier answers are marked again."""
    if not solution.steps:
        raise Refusal("A solution without steps cannot be a gold question.")
    if not set(first_errors) <= set(range(solution.step_count)):
        raise Refusal(f"The solution has only {solution.step_count} steps.")
    projects.lock(solution.project)
    fields = {
        "first_errors": sorted(set(first_errors)),
        "explanation": explanation,
        "use": use,
        "active": True,
    }
    question, _ = solution.project.gold.update_or_create(solution_id=solution.original_id, defaults=fields)
    # Met as an ordinary task first, it would be known when it came again.
    availability.withdraw_slots(Q(task__solution=solution.original_id))
    for answers in in_chunks(Annotation.objects.filter(lease__task__gold=question)):
        for answer in answers:
            answer.gold_agrees = agrees_with_gold(answer.label, solution.steps, question.first_errors)
        Annotation.objects.bulk_update(answers, ["gold_agrees"])
    return question


def retire(question: Gold) -> None:
    """Stop asking it. The answers already given stay."""
    question.active = False
    question.save(update_fields=["active"])


def in_use(project: Project) -> Counter[str]:
    """How many questions there are for each use."""
    counts = prepared.every(
        lambda pk: Gold.objects.filter(project=pk, active=True).values_list("use").annotate(Count("pk")),
        project.pk,
    )
    return Counter(dict(counts))


def with_answers(project: Project) -> QuerySet[Gold]:
    answers = "tasks__leases__annotations"
    marked = Q(**{f"{answers}__superseded": False, f"{answers}__gold_agrees__isnull": False})
    return project.gold.annotate(
        answered=Count(answers, filter=marked),
        agreed=Count(answers, filter=marked & Q(**{f"{answers}__gold_agrees": True})),
    )


def _chance(member: Membership, *seed: int) -> random.Random:
    """Repeatable, but not by a labeler who knows the ids."""
    return random.Random(f"{member.project.salt}:{member.pk}:{seed}")


def unseen_task(member: Membership, use: Gold.Use, batch: Batch | None = None) -> Task | None:
    """A new task from a gold question that the member has not met."""
    met = Lease.objects.filter(member=member, task__solution=OuterRef("solution"))
    if use is Gold.Use.SCREENING:
        met = met.filter(task__gold__isnull=False, state=Lease.State.SUBMITTED)
    unseen = member.project.gold.filter(~Exists(met), use=use, active=True)
    if use is Gold.Use.HIDDEN:
        reported = annotations.reported_problems(member.project_id, member.pk)
        unseen = unseen.exclude(solution__problem__in=reported)
    ids = list(unseen.order_by("pk").values_list("pk"))
    if not ids:
        return None
    question = Gold.objects.select_related("solution").get(pk=_chance(member, len(ids)).choice(ids)[0])
    task = Task(
        batch=batch, problem_id=question.solution.problem_id, solution=question.solution, gold=question
    )
    if batch:
        offers.freeze_paths(batch, [task])
    task.save()
    return task


def due_task(member: Membership, batch: Batch) -> Task | None:
    """A hidden gold task, if one falls before the member's next task of this batch.

    Their share of the batch is cut into as many stretches as there are questions to ask, and one falls at
    a random place in each, so that there is no rhythm to learn.
    """
    project = member.project
    wanted = project.gold_per_batch
    if member.role != Role.LABELER or not wanted or not in_use(project)[Gold.Use.HIDDEN]:
        return None
    had = member.leases.filter(task__batch=batch).aggregate(all=Count("pk"), gold=Count("task__gold"))
    if had["gold"] >= wanted:
        return None
    stretch = max(1.0, batch.share / wanted)
    place = int((had["gold"] + _chance(member, batch.pk, had["gold"]).random()) * stretch)
    return unseen_task(member, Gold.Use.HIDDEN, batch) if had["all"] - had["gold"] >= place else None
