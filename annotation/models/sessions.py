"""Django's sessions and their users, which every page reads, through prepared queries."""

from typing import Any

from django.contrib.auth import BACKEND_SESSION_KEY
from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.contrib.sessions.models import Session
from django.utils import timezone

from annotation.models import User, prepared

BACKEND = f"{__name__}.Backend"


class Backend(ModelBackend):
    def get_user(self, user_id: int) -> User | None:
        user = prepared.first(lambda pk: User.objects.filter(pk=pk), user_id)
        return user if self.user_can_authenticate(user) else None


# Django signs a session with this class's name, so under another one every sign-in would end.
class SessionStore(db.SessionStore):
    def load(self) -> dict[str, Any]:
        stored = self.session_key and prepared.first(
            lambda key, now: Session.objects.filter(pk=key, expire_date__gt=now).values_list("session_data"),
            self.session_key,
            timezone.now(),
        )
        session = self.decode(stored[0]) if stored else super().load()
        # A sign-in from the first release names Django's own backend.
        return session | {BACKEND_SESSION_KEY: BACKEND} if BACKEND_SESSION_KEY in session else session
