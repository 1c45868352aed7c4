"""The review queue, and rulings. A ruling changes which labels count; every label stays stored."""

from enum import StrEnum
from typing import Any

from django.db import transaction
from django.db.models import Max, Q, QuerySet

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import acceptances, annotations, availability
from annotation.domain.labeling import offers, standing, transcripts
from annotation.models import Annotation, Lease, Membership, Problem, Project, Review, Solution
from rewardmodel.core.records import FinishReason, Mode
from rewardmodel.core.validation import validated
from rewardmodel.labels.agreement import STRONG_DISPUTE
from rewardmodel.labels.submissions import Offer, Submission


class Cause(StrEnum):
    CONFLICT = "conflicts"
    FLAG = "flags"
    BAD_PROBLEM = "bad-problems"
    DISPUTE = "disputes"


FLAGGED = Q(flagged=True)
REPORTED = Q(finish_reason=FinishReason.BAD_PROBLEM)


def reviewable(project: Project) -> QuerySet[Annotation]:
    """People's labels. A gold answer is among them only if it was given here, with a flag or a report."""
    by_people = annotations.current(project).exclude(source=Annotation.Source.MODEL)
    return by_people.filter(~annotations.QUALITY_CONTROL | Q(FLAGGED | REPORTED, lease__isnull=False))


def queue(project: Project, cause: Cause) -> QuerySet[Solution]:
    """Solutions that wait for a ruling, oldest first; disputes, strongest first."""
    solutions = Solution.objects.select_related("problem").order_by("pk")
    if cause is Cause.CONFLICT:
        return solutions.filter(pk__in=annotations.disagreements(project))
    waiting = reviewable(project).filter(
        standing=Annotation.Standing.UNREVIEWED, source=Annotation.Source.HUMAN
    )
    waiting = waiting.exclude(annotations.BY_EXCLUDED)
    if cause is Cause.DISPUTE:
        disputed = waiting.filter(
            annotations.FINISHED, ~annotations.QUALITY_CONTROL, dispute__gte=STRONG_DISPUTE
        )
        strongest = solutions.filter(annotations__in=disputed).alias(strength=Max("annotations__dispute"))
        return strongest.order_by("-strength", "pk")
    raised = FLAGGED if cause is Cause.FLAG else REPORTED
    return solutions.filter(pk__in=waiting.filter(raised).values("solution"))


def waiting(project: Project) -> dict[Cause, int]:
    return {cause: queue(project, cause).count() for cause in Cause}


def question(solution: Solution) -> offers.Question:
    """What a reviewer rates to overrule. It goes past an error if the labels under review did."""
    every_step = reviewable(solution.project).filter(solution=solution, mode=Mode.EVERY_STEP).exists()
    mode = Mode.EVERY_STEP if every_step else Mode.PHASE_2
    offer = Offer(mode, [solution.steps], tagging=solution.project.tagging)
    problem, transcript = solution.problem, transcripts.transcript(solution.turns)
    return offers.Question(
        problem.text, problem.answer or None, solution.thinking, offer, transcript=transcript
    )


def latest_label(solution: Solution) -> int:
    """What a reviewer's form sends back, to show that they have seen every label."""
    return reviewable(solution.project).filter(solution=solution).aggregate(last=Max("pk"))["last"] or 0


@transaction.atomic
def accept(reviewer: Membership, solution: Solution, label_id: int, seen: int, note: str = "") -> None:
    labels = _lock(solution, seen)
    upheld = next((label for label in labels if label.pk == label_id), None)
    if upheld is None:
        raise Conflict("That label is not one of this solution's. It may have been corrected.")
    if upheld.kind in annotations.QUALITY_CONTROL_KINDS:
        # A gold answer never trains a model, so it cannot take the place of a label that does.
        labels = [label for label in labels if label.kind in annotations.QUALITY_CONTROL_KINDS]
    _rule(reviewer, solution, Review.Decision.ACCEPT, labels, upheld, note)


@transaction.atomic
def reject(reviewer: Membership, solution: Solution, seen: int, note: str = "") -> None:
    _rule(reviewer, solution, Review.Decision.REJECT, _lock(solution, seen), None, note)


@transaction.atomic
def overrule(reviewer: Membership, solution: Solution, seen: int, data: Any, note: str = "") -> None:
    submission = validated(Submission, data)
    offer = question(solution).offer
    label = offer.label(submission)
    labels = _lock(solution, seen)
    ruling = annotations.build_for(
        reviewer, label, submission, solution=solution, mode=offer.mode, kind=Annotation.Kind.RULING
    )
    ruling.generation = labels[-1].generation if labels else None
    note = " ".join(filter(None, [note, ruling.comment]))
    _rule(reviewer, solution, Review.Decision.OVERRULE, labels, ruling, note)


def _lock(solution: Solution, seen: int) -> list[Annotation]:
    """Hold off submits and corrections, and return the labels that the ruling is about."""
    projects.lock_with_members(solution.project)
    labels = list(reviewable(solution.project).filter(solution=solution).order_by("pk"))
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
    with acceptances.withdrawn_if_undermined(solution, reviewer.user):
        _set_standing(labels, upheld)
    Review.objects.create(solution=solution, reviewer=reviewer, decision=decision, upheld=upheld, note=note)
    text = f"{decision.label} on solution {solution.pk}. {note}".strip()
    audit.record(reviewer.project, reviewer.user, audit.Kind.RULING, text)
    reports = annotations.current(reviewer.project).filter(REPORTED, solution__problem=solution.problem_id)
    bad = reports.filter(annotations.UPHELD).exists()
    if Problem.objects.filter(pk=solution.problem_id).exclude(retired=bad).update(retired=bad):
        gold_tasks = Lease.objects.filter(task__problem=solution.problem_id, task__gold__isnull=False)
        standing.judge_again(gold_tasks, reviewer.user)
    if bad:
        availability.withdraw_slots(Q(task__problem=solution.problem_id))


def _set_standing(labels: list[Annotation], upheld: Annotation | None) -> None:
    """Set the labels aside, but for `upheld`, which may be the reviewer's own and not yet saved."""
    Annotation.objects.filter(pk__in=[label.pk for label in labels]).update(
        standing=Annotation.Standing.SET_ASIDE
    )
    if upheld:
        if upheld.pk is None:
            upheld.save()
        # A late label counts once a reviewer has chosen it.
        Annotation.objects.filter(pk=upheld.pk).update(standing=Annotation.Standing.UPHELD, counted=True)
