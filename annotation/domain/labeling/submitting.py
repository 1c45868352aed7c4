"""Storing a labeler's answer exactly once, and correcting it."""

from datetime import timedelta
from typing import Any, NamedTuple

from django.db import transaction
from django.utils import timezone

from annotation.domain.core.errors import Conflict, Forbidden
from annotation.domain.corpus import annotations, corpus, stored_scores
from annotation.domain.labeling import gold_tasks, leasing, offers, standing
from annotation.models import Annotation, Lease, Slot, prepared
from rewardmodel.core.records import Mode
from rewardmodel.core.validation import validated
from rewardmodel.formats.prm800k import SCREENING_GENERATION
from rewardmodel.labels.agreement import agrees_with_gold
from rewardmodel.labels.submissions import Submission

CORRECTION_WINDOW = timedelta(hours=24)


class Receipt(NamedTuple):
    created: bool
    """False for a repeat of an answer that is already stored."""
    counted: bool


@transaction.atomic
def submit(lease: Lease, data: Any) -> Receipt:
    submission = validated(Submission, data)
    leasing.lock_lease(lease)
    if lease.state == Lease.State.SUBMITTED:
        if lease.fingerprint != submission.fingerprint():
            raise Conflict("This task was already submitted with different ratings, perhaps in another tab.")
        return Receipt(created=False, counted=lease.annotations.get(superseded=False).counted)
    slot = _slot_to_fill(lease)
    annotation = _annotation(lease, submission)
    annotation.counted = slot is not None or lease.slot_id is None
    if slot and not lease.task.gold_id:
        annotation.slot = slot
        slot.state, slot.holder, slot.held_until = Slot.State.FILLED, lease.member, None
        prepared.save(slot, "state", "holder", "held_until")
    return _store(lease, annotation, submission)


def _slot_to_fill(lease: Lease) -> Slot | None:
    """The slot that this labeler holds; after an expiry, a free one, or else their old one if unfilled."""
    if lease.slot_id is None or (lease.state != Lease.State.ACTIVE and standing.barred(lease.member)):
        return None
    now = timezone.now()
    unfilled = prepared.every(
        lambda slot: (
            Slot.objects.filter(task__in=Slot.objects.filter(pk=slot).values("task"))
            .exclude(state=Slot.State.FILLED)
            .order_by("pk")
            .select_for_update(no_key=True)
        ),
        lease.slot_id,
    )
    choices = [
        *(slot for slot in unfilled if slot.holder_id == lease.member_id),
        *(slot for slot in unfilled if slot.held_until is None or slot.held_until <= now),
        *(slot for slot in unfilled if slot.pk == lease.slot_id),
    ]
    return choices[0] if choices else None


def why_final(lease: Lease) -> str | None:
    """Why a submitted task can no longer be corrected, or None while it can."""
    versions = list(lease.annotations.all())
    if standing.is_screening(lease.task):
        return "Screening answers are final."
    if not versions:
        return "This task has not been submitted."
    if any(version.standing != Annotation.Standing.UNREVIEWED for version in versions):
        return "A reviewer has ruled on this label."
    if min(version.created_at for version in versions) < timezone.now() - CORRECTION_WINDOW:
        return "A task can be corrected for 24 hours."
    return None


@transaction.atomic
def correct(lease: Lease, data: Any) -> Receipt:
    """Replace a recent label with a new one. The old one stays stored."""
    submission = validated(Submission, data)
    leasing.lock_lease(lease)
    # A ruling locks the members too, so one of the two sees the other.
    earlier = lease.annotations.filter(superseded=False).first()
    if (reason := why_final(lease)) or earlier is None:
        raise Forbidden(reason)
    if lease.fingerprint == submission.fingerprint():
        return Receipt(created=False, counted=earlier.counted)
    annotation = _annotation(lease, submission)
    annotation.slot_id, annotation.counted = earlier.slot_id, earlier.counted
    earlier.superseded = True
    earlier.save(update_fields=["superseded"])
    return _store(lease, annotation, submission)


def _annotation(lease: Lease, submission: Submission) -> Annotation:
    task, project = lease.task, lease.member.project
    offer = offers.question(lease).offer
    label = offer.label(submission)
    annotation = annotations.build_for(
        lease.member,
        label,
        submission,
        lease=lease,
        solution=task.solution,
        mode=offer.mode,
        generation=task.batch.generation if task.batch else SCREENING_GENERATION,
        instructions_version=lease.instructions_version,
        suggested=task.shows_suggestion,
    )
    if task.gold:
        annotation.kind = Annotation.Kind.SCREENING if standing.is_screening(task) else Annotation.Kind.GOLD
        annotation.gold_agrees = agrees_with_gold(label, task.solution.steps, task.gold.first_errors)
        return annotation
    if offer.mode is Mode.PHASE_1 and (path := [step.taken.text for step in label.path()]):
        annotation.solution = corpus.solution_for_path(project, task.problem, path)
    stored_scores.set_disputes(project, [annotation])
    return annotation


def _store(lease: Lease, annotation: Annotation, submission: Submission) -> Receipt:
    prepared.insert(annotation)
    lease.draft, lease.fingerprint = submission.model_dump(mode="json"), submission.fingerprint()
    leasing.end(lease, Lease.State.SUBMITTED)
    if annotation.kind == Annotation.Kind.SCREENING and standing.must_screen(lease.member):
        standing.judge_screening(lease.member)
    elif annotation.kind == Annotation.Kind.GOLD and annotation.gold_agrees is None:
        gold_tasks.ask_again_soon(lease.member)
    return Receipt(created=True, counted=annotation.counted)
