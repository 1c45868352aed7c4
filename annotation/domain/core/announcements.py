"""The events that webhooks hear of. Announcing one only writes rows, which the scheduler sends."""

from typing import Any

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from annotation.models import Delivery, Job, ModelVersion, Project, Webhook


class Topic(models.TextChoices):
    BATCH_FINISHED = "batch.finished", "A batch finishes"
    MODEL_PROMOTED = "model.promoted", "A model is promoted"
    JOB_FAILED = "job.failed", "A job fails"
    LOOP_STOPPED = "loop.stopped", "The loop stops"


def queue(webhook: Webhook, topic: str, text: str, page: tuple[Any, ...], **data: Any) -> Delivery:
    """Store one message. `page` is the name of the project's page that shows more, and its arguments."""
    slug = webhook.project.slug
    url = settings.PUBLIC_URL + reverse(page[0], args=[slug, *page[1:]])
    payload = {
        "type": str(topic),
        "timestamp": timezone.now().isoformat(),
        "data": {"project": slug, "text": text, "url": url, **data},
    }
    return webhook.deliveries.create(payload=payload)


def _announce(project_id: int, topic: Topic, text: str, page: tuple[Any, ...], **data: Any) -> None:
    for webhook in list(Webhook.objects.filter(project=project_id).select_related("project")):
        if topic in webhook.events:
            queue(webhook, topic, text, page, **data)


# Call each of these in the transaction of the change, so that both or neither last.


def model_promoted(model: ModelVersion, reason: str) -> None:
    text = f"{str(model).capitalize()} is promoted. {reason}".strip()
    _announce(model.project_id, Topic.MODEL_PROMOTED, text, ("model", model.pk), model=model.pk)


def job_failed(job: Job, error: str) -> None:
    about = {"job": job.pk, "kind": job.kind, "error": error}
    _announce(job.project_id, Topic.JOB_FAILED, f"{job} failed. {error}", ("job", job.pk), **about)


def loop_stopped(project: Project, reason: str) -> None:
    _announce(project.pk, Topic.LOOP_STOPPED, f"The loop has stopped. {reason}", ("loop",), reason=reason)
