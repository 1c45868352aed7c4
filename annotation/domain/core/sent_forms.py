"""Acting once on a form that a browser sends twice, after a double click or a reload."""

import time
from datetime import timedelta

from django.utils import timezone

from annotation.domain.core.errors import Conflict
from annotation.models import SentForm

KEPT_FOR = timedelta(days=1)
WAIT_SECONDS = 20


def earlier_outcome(digest: str) -> str | None:
    """The address that this form led to when it was first sent, or None if the caller is to act on it.

    The second request of a double click comes while the first is being answered, and waits for it here.
    """
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        sent, is_first = SentForm.objects.get_or_create(digest=digest)
        if is_first or sent.location:
            return sent.location or None
        time.sleep(0.1)
    raise Conflict("This form was sent before, and is still being worked on. Reload the page in a moment.")


def record_outcome(digest: str, location: str | None) -> None:
    """Store where a sent form led. One that led nowhere was refused, and may be sent again."""
    if location:
        SentForm.objects.filter(digest=digest).update(location=location)
    else:
        SentForm.objects.filter(digest=digest).delete()


def sweep() -> None:
    if (old := SentForm.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)).exists():
        old.delete()
