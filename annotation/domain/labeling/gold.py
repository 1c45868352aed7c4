"""Gold questions: making, correcting and retiring them."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from annotation.domain.core import audit, projects
from annotation.domain.corpus import availability
from annotation.domain.labeling import gold_tasks, standing
from annotation.models import Annotation, Gold, Lease, Project, Solution, User
from annotation.models.chunks import in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.labels.agreement import agrees_with_gold


def why_unfit(solution: Solution) -> str | None:
    """Why a solution cannot be a gold question, or None if it can."""
    if availability.labelable(solution.project).filter(pk=solution.original_id).exists():
        return None
    return (
        "This solution cannot be a gold question, since nobody can label it: it has no steps, it was cut "
        "off, or its problem is retired."
    )


@transaction.atomic
def save(
    solution: Solution, first_errors: Collection[int], explanation: str, use: Gold.Use, by: User | None = None
) -> Gold:
    """Make a solution a gold question, or change its answer, which judges those who answered it again."""
    projects.lock_with_members(solution.project)
    if reason := why_unfit(solution):
        raise Refusal(reason)
    if not set(first_errors) <= set(range(solution.step_count)):
        raise Refusal(f"The solution has only {solution.step_count} steps.")
    fields = {
        "first_errors": sorted(set(first_errors)),
        "explanation": explanation,
        "use": use,
        "active": True,
    }
    is_change = solution.project.gold.filter(solution=solution.original_id).values(*fields).first() != fields
    question, is_new = solution.project.gold.update_or_create(
        solution_id=solution.original_id, defaults=fields
    )
    if is_change:
        steps = " or ".join(str(index + 1) for index in question.first_errors)
        said = (
            f"{'Made' if is_new else 'Changed'} the {use} gold question on solution {question.solution_id}."
        )
        audit.record(solution.project, by, audit.Kind.GOLD, f"{said} First wrong step: {steps or 'none'}.")
    # Met as an ordinary task first, it would be known when it came again.
    availability.withdraw_slots(Q(task__solution=solution.original_id))
    marked_anew = set()
    for answers in in_chunks(Annotation.objects.filter(lease__task__gold=question)):
        for answer in answers:
            agrees = agrees_with_gold(answer.label, solution.steps, question.first_errors)
            if agrees != answer.gold_agrees:
                answer.gold_agrees = agrees
                marked_anew.add(answer.lease_id)
        Annotation.objects.bulk_update(answers, ["gold_agrees"])
    standing.judge_again(Lease.objects.filter(pk__in=marked_anew), by)
    return question


@transaction.atomic
def retire(question: Gold, by: User | None = None) -> None:
    """Stop asking it. The answers already given stay."""
    question.active = False
    if Gold.objects.filter(pk=question.pk, active=True).update(active=False):
        said = f"Retired the gold question on solution {question.solution_id}."
        audit.record(question.project, by, audit.Kind.GOLD, said)


def with_answers(project: Project) -> QuerySet[Gold]:
    answers = "tasks__leases__annotations"
    marked = Q(**{f"{answers}__superseded": False, f"{answers}__gold_agrees__isnull": False})
    return project.gold.annotate(
        askable=gold_tasks.ASKABLE,
        answered=Count(answers, filter=marked),
        agreed=Count(answers, filter=marked & Q(**{f"{answers}__gold_agrees": True})),
    )
