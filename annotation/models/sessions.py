"""Django's sessions in the database, read with a prepared query."""

from typing import Any

from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from annotation.models import prepared


# Django signs a session with this class's name, so under another one every sign-in would end.
class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        stored = self.session_key and prepared.first(
            lambda key, now: Session.objects.filter(pk=key, expire_date__gt=now).values_list("session_data"),
            self.session_key,
            timezone.now(),
        )
        return self.decode(stored[0]) if stored else super().load()
