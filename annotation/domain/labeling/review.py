"""The review queue, and rulings. A ruling changes which labels count; every label stays stored."""

from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, QuerySet

from annotation.domain.core import audit
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import annotations, availability
from annotation.domain.labeling import offers
from annotation.models import Annotation, Membership, Problem, Project, Review, Solution
from rewardmodel.core.records import FinishReason, Mode
from rewardmodel.core.validation import validated
from rewardmodel.labels.agreement import STRONG_DISPUTE
from rewardmodel.labels.submissions import Offer, Submission


class Cause(StrEnum):
    CONFLICT = "conflicts"
    FLAG = "flags"
    BAD_PROBLEM = "bad-problems"
    DISPUTE = "disputes"


def reviewable(project: Project) -> QuerySet[Annotation]:
    by_people = annotations.current(project).exclude(source=Annotation.Source.MODEL)
    return by_people.filter(kind__in=[Annotation.Kind.WORK, Annotation.Kind.RULING])


def queue(project: Project, cause: Cause) -> QuerySet[Solution]:
    """Solutions that wait for a ruling, oldest first; disputes, strongest first."""
    solutions = Solution.objects.select_related("problem").order_by("pk")
    if cause is Cause.CONFLICT:
        return solutions.filter(pk__in=annotations.conflicts(project))
    waiting = reviewable(project).filter(
        standing=Annotation.Standing.UNREVIEWED, source=Annotation.Source.HUMAN
    )
    waiting = waiting.exclude(annotations.BY_EXCLUDED)
    if cause is Cause.DISPUTE:
        disputed = waiting.filter(annotations.FINISHED, dispute__gte=STRONG_DISPUTE)
        strongest = solutions.filter(annotations__in=disputed).alias(strength=Max("annotations__dispute"))
        return strongest.order_by("-strength", "pk")
    raised = Q(flagged=True) if cause is Cause.FLAG else Q(finish_reason=FinishReason.BAD_PROBLEM)
    return solutions.filter(pk__in=waiting.filter(raised).values("solution"))


def waiting(project: Project) -> dict[Cause, int]:
    return {cause: queue(project, cause).count() for cause in Cause}


def question(solution: Solution) -> offers.Question:
    """What a reviewer rates to overrule. It goes past an error if the labels under review did."""
    every_step = reviewable(solution.project).filter(solution=solution, mode=Mode.EVERY_STEP).exists()
    offer = Offer(Mode.EVERY_STEP if every_step else Mode.PHASE_2, [solution.steps])
    return offers.Question(solution.problem.text, solution.problem.answer or None, solution.thinking, offer)


def latest_label(solution: Solution) -> int:
    """What a reviewer's form sends back, to show that they have seen every label."""
    return reviewable(solution.project).filter(solution=solution).aggregate(last=Max("pk"))["last"] or 0


@transaction.atomic
def accept(reviewer: Membership, solution: Solution, label_id: int, seen: int, note: str = "") -> None:
    labels = _lock(solution, seen)
    upheld = next((label for label in labels if label.pk == label_id), None)
    if upheld is None:
        raise Conflict("That label is not one of this solution's. It may have been corrected.")
    _rule(reviewer, solution, Review.Decision.ACCEPT, labels, upheld, note)


@transaction.atomic
def reject(reviewer: Membership, solution: Solution, seen: int, note: str = "") -> None:
    _rule(reviewer, solution, Review.Decision.REJECT, _lock(solution, seen), None, note)


@transaction.atomic
def overrule(reviewer: Membership, solution: Solution, seen: int, data: Any) -> None:
    submission = validated(Submission, data)
    offer = question(solution).offer
    label = offer.label(submission)
    labels = _lock(solution, seen)
    ruling = annotations.build_for(
        reviewer, label, submission, solution=solution, mode=offer.mode, kind=Annotation.Kind.RULING
    )
    ruling.generation = labels[-1].generation if labels else None
    ruling.save()
    _rule(reviewer, solution, Review.Decision.OVERRULE, labels, ruling, ruling.comment)


def _lock(solution: Solution, seen: int) -> list[Annotation]:
    rows = reviewable(solution.project).filter(solution=solution).order_by("pk")
    labels = list(rows.select_for_update(no_key=True, of=["self"]))
    if latest_label(solution) != seen:
        raise Conflict("This solution's labels changed while you were looking. Look at them again.")
    return labels


def _rule(
    reviewer: Membership,
    solution: Solution,
    decision: Review.Decision,
    labels: list[Annotation],
    upheld: Annotation | None,
    note: str,
) -> None:
    Review.objects.create(solution=solution, reviewer=reviewer, decision=decision, upheld=upheld, note=note)
    text = f"{decision.label} on solution {solution.pk}. {note}".strip()
    audit.record(reviewer.project, reviewer.user, audit.Kind.RULING, text)
    Annotation.objects.filter(pk__in=[label.pk for label in labels]).update(
        standing=Annotation.Standing.SET_ASIDE
    )
    if upheld:
        # A late label counts once a reviewer has chosen it.
        Annotation.objects.filter(pk=upheld.pk).update(standing=Annotation.Standing.UPHELD, counted=True)
    bad = Annotation.objects.filter(
        solution__problem=solution.problem_id,
        finish_reason=FinishReason.BAD_PROBLEM,
        standing=Annotation.Standing.UPHELD,
    ).exists()
    Problem.objects.filter(pk=solution.problem_id).update(retired=bad)
    if bad:
        availability.withdraw_slots(Q(task__problem=solution.problem_id))
