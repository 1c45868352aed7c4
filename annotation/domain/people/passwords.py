"""Passwords that are made for someone, and links with which they choose their own."""

import secrets
from typing import Any

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.utils.http import urlsafe_base64_encode

from annotation.domain.core import audit, permissions
from annotation.domain.core.errors import Conflict, Forbidden
from annotation.domain.people import tokens
from annotation.models import Identity, Membership, Role, User

# No two of these characters look alike, since a password is copied from a terminal.
_CHARACTERS = "abcdefghjkmnpqrstuvwxyz23456789"


class _Links(PasswordResetTokenGenerator):
    """A reset link ends when its user's projects or their admins change, since its maker has seen it."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        projects = user.memberships.order_by("project").values_list("project", flat=True)
        admins = Membership.objects.filter(project__in=projects, role=Role.ADMIN, active=True).order_by("pk")
        return f"{super()._make_hash_value(user, timestamp)}{list(projects)}{list(admins.values_list('pk'))}"


links = _Links()


def generate(user: User) -> str:
    password = "-".join("".join(secrets.choice(_CHARACTERS) for _ in range(4)) for _ in range(4))
    user.set_password(password)
    user.save()
    return password


def reset_link(admin: Membership, member: Membership) -> list[str]:
    """Return the reset URL's uid and token."""
    if not member.user.is_active:
        raise Conflict("This person has been erased, and cannot sign in.")
    if not permissions.may_reset_password(admin.user, member.user):
        raise Forbidden(f"{member} is also in a project that you do not run.")
    audit.record(admin.project, admin.user, audit.Kind.TEAM, f"Made a password reset link for {member}.")
    return [urlsafe_base64_encode(str(member.user_id).encode()), links.make_token(member.user)]


def after_reset(user: User, by: User | None) -> None:
    """End every other way in, since whoever had the old password may have made one. Sessions end with it."""
    tokens.of(user).delete()
    Identity.objects.filter(user=user).delete()
    text = f"The password of {user} was reset, which ended their sessions and API tokens."
    audit.record_about(user, by, text)
