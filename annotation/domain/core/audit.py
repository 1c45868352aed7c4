"""The audit log: who changed what in a project, and who took data out."""

import logging

from django.db import transaction

from annotation.models import Event, Project, User
from rewardmodel.core.validation import storable

Kind = Event.Kind

logger = logging.getLogger(__name__)


def record(project: Project, by: User | None, kind: Kind, text: str) -> None:
    """Add a line to the audit log. Call it in the change's transaction, so that both or neither last."""
    event = project.events.create(by=by, kind=kind, text=storable(text))
    about = {"project": project.slug, "user": by and by.username, "kind": kind.value}
    transaction.on_commit(lambda: logger.info(event.text, extra=about))


def record_about(user: User, by: User | None, text: str) -> None:
    """Log a change to an account in each project that its user works in."""
    for member in user.memberships.filter(active=True).select_related("project"):
        record(member.project, by, Kind.TEAM, text)
