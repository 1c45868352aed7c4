"""The addresses that hear of a project's events, and each message to them."""

import uuid

from django.db import models
from django.utils import timezone

from annotation.models.fields import JSONTextField
from annotation.models.projects import Project


class Webhook(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="webhooks")
    url = models.TextField()
    # Not a hash, since messages are signed with it.
    secret = models.CharField(max_length=100)
    events = JSONTextField(default=list)
    # The ids of the batches that had no open task when the scheduler last looked.
    finished_batches = JSONTextField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Webhook {self.pk}"


class Delivery(models.Model):
    """One message. It is written in the transaction of its event, and sent later by the scheduler."""

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    # The same in every attempt, so that a receiver can tell a repeat.
    message_id = models.UUIDField(default=uuid.uuid4)
    payload = JSONTextField()
    # Null once it is delivered, or given up.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    delivered = models.BooleanField(default=False)
    # The time and the outcome of each.
    attempts = JSONTextField(default=list)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    def __str__(self) -> str:
        return f"msg_{self.message_id.hex}"
