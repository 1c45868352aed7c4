"""Noticing that a batch has no open task left. The scheduler looks, so that a labeler's submit need not."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction

from annotation.domain.core import announcements
from annotation.domain.core.announcements import Topic
from annotation.domain.labeling import statistics
from annotation.models import Project, Slot, Webhook


def of(project: Project) -> list[int]:
    open_ones = project.slots.filter(state=Slot.State.OPEN).values("batch")
    return list(project.batches.exclude(pk__in=open_ones).order_by("pk").values_list("pk", flat=True))


def announce() -> None:
    for webhook in list(Webhook.objects.select_related("project")):
        if Topic.BATCH_FINISHED in webhook.events and of(webhook.project) != webhook.finished_batches:
            _announce_to(webhook.pk)


@transaction.atomic
def _announce_to(webhook_id: int) -> None:
    # The second look holds the lock, so that two schedulers cannot both announce a batch.
    for webhook in Webhook.objects.filter(pk=webhook_id).select_for_update(no_key=True):
        finished = of(webhook.project)
        new = webhook.project.batches.filter(pk__in=set(finished) - set(webhook.finished_batches))
        counted: Iterable[Mapping[str, Any]] = statistics.with_progress(new).order_by("pk").values()
        for batch in counted:
            number, filled, wanted = batch["generation"], batch["filled"], batch["wanted"]
            how = "closed" if batch["closed"] else "finished"
            announcements.queue(
                webhook,
                Topic.BATCH_FINISHED,
                f"Batch {number} is {how}, with {filled:,} of {wanted:,} labels.",
                ("batch", number),
                generation=number,
                filled=filled,
                wanted=wanted,
                closed=batch["closed"],
            )
        webhook.finished_batches = finished
        webhook.save(update_fields=["finished_batches"])
