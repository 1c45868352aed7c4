"""Adding, testing and removing a project's webhooks."""

import base64
import secrets
from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.domain.core import announcements, audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.webhooks import finished_batches, hosts
from annotation.models import Delivery, Membership, Project, Webhook
from rewardmodel.core.errors import Refusal

MAX_WEBHOOKS = 10


def _record(admin: Membership, verb: str, webhook: Webhook) -> None:
    # Not the path, which many services use as a secret.
    text = f"{verb} a webhook to {hosts.origin(webhook.url)}, for {', '.join(webhook.events)}."
    audit.record(admin.project, admin.user, audit.Kind.SETTINGS, text)


@transaction.atomic
def add(admin: Membership, url: str, events: Sequence[str]) -> Webhook:
    project = admin.project
    hosts.require_allowed(url)
    projects.lock(project)
    if project.webhooks.count() >= MAX_WEBHOOKS:
        raise Refusal(f"A project can have {MAX_WEBHOOKS} webhooks. Remove one first.")
    webhook = project.webhooks.create(
        url=url,
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}",
        events=list(events),
        finished_batches=finished_batches.of(project),
    )
    _record(admin, "Added", webhook)
    return webhook


@transaction.atomic
def remove(admin: Membership, webhook: Webhook) -> None:
    _record(admin, "Removed", webhook)
    webhook.delete()


def send_test(webhook: Webhook) -> None:
    announcements.queue(webhook, "test", "This is a test.", ("home",))


def log(project: Project) -> QuerySet[Delivery]:
    return Delivery.objects.filter(webhook__project=project).select_related("webhook").order_by("-pk")


def send_again(delivery: Delivery) -> None:
    if not Delivery.objects.filter(pk=delivery.pk, delivered=False).update(due_at=timezone.now()):
        raise Conflict("That message has been delivered meanwhile.")
