"""Sending the messages that are due. Each arrives at least once, unless every attempt fails."""

import json
import logging
import threading
from datetime import timedelta
from http.client import responses

import requests
import standardwebhooks
from django.db import connection
from django.db.models import Min
from django.utils import timezone

from annotation.domain.webhooks import finished_batches, hosts
from annotation.models import Delivery
from rewardmodel.core.errors import Refusal

TIMEOUT_SECONDS = 10
RETRY_AFTER = [timedelta(seconds=s) for s in (10, 60, 5 * 60, 30 * 60, 2 * 3600, 6 * 3600, 15 * 3600)]
# A message whose sender was killed is due again after this.
HELD_FOR = timedelta(minutes=1)
KEPT_FOR = timedelta(days=30)
AT_ONCE = 8

logger = logging.getLogger(__name__)


def claim_due() -> list[Delivery]:
    """Take each webhook's oldest message that is due, so that a backlog at one holds up no other."""
    now = timezone.now()
    due = Delivery.objects.filter(due_at__lte=now)
    oldest = due.values("webhook").annotate(first=Min("pk")).values("first")
    found = list(
        Delivery.objects.filter(pk__in=oldest).select_related("webhook").order_by("due_at")[:AT_ONCE]
    )
    return [delivery for delivery in found if due.filter(pk=delivery.pk).update(due_at=now + HELD_FOR)]


def _post(delivery: Delivery) -> int:
    webhook, now, body = delivery.webhook, timezone.now(), json.dumps(delivery.payload)
    # The operator may have changed the list since the webhook was added.
    hosts.require_allowed(webhook.url)
    headers = {
        "content-type": "application/json",
        "user-agent": "Stepmark",
        "webhook-id": str(delivery),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(str(delivery), now, body),
    }
    with requests.post(
        webhook.url,
        data=body.encode(),
        headers=headers,
        timeout=TIMEOUT_SECONDS,
        # A redirect could lead to a host that is not allowed.
        allow_redirects=False,
        # Otherwise a password from the operator's .netrc would be sent along.
        auth=lambda request: request,
        # The answer's body is never read.
        stream=True,
    ) as response:
        return response.status_code


def _outcome(delivery: Delivery) -> tuple[bool, str]:
    try:
        status = _post(delivery)
    except Refusal as refusal:
        return False, str(refusal)
    except requests.Timeout:
        return False, f"No answer within {TIMEOUT_SECONDS} seconds"
    except requests.exceptions.SSLError:
        return False, "No secure connection: check the receiver's certificate"
    except requests.RequestException:
        return False, "No connection"
    note = ", and redirects are not followed" if 300 <= status < 400 else ""
    return 200 <= status < 300, f"{status} {responses.get(status, '')}".strip() + note


def attempt(delivery: Delivery) -> None:
    delivered, outcome = _outcome(delivery)
    now, earlier = timezone.now(), len(delivery.attempts)
    due_at = None if delivered or earlier >= len(RETRY_AFTER) else now + RETRY_AFTER[earlier]
    attempts = [*delivery.attempts, {"at": now.isoformat(), "outcome": outcome}]
    unsent = Delivery.objects.filter(pk=delivery.pk, delivered=False)
    unsent.update(delivered=delivered, due_at=due_at, attempts=attempts)


def _attempt_in_thread(delivery: Delivery) -> None:
    try:
        attempt(delivery)
    except Exception:
        logger.exception("The webhook message %s will be sent again.", delivery)
    finally:
        connection.close()


def sweep() -> None:
    finished_batches.announce()
    for delivery in claim_due():
        # A slow receiver must not hold up the scheduler.
        threading.Thread(target=_attempt_in_thread, args=[delivery], daemon=True).start()
    if (old := Delivery.objects.filter(due_at=None, created_at__lt=timezone.now() - KEPT_FOR)).exists():
        old.delete()
