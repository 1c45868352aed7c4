"""Who gets in by single sign-on, and as which user.

A provider's account is known by its issuer and subject alone. An address never finds an existing user, so
nobody takes over an account by claiming one, verified or not.
"""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

from django.conf import settings
from django.db import transaction

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict, Forbidden, NotFound
from annotation.domain.people import team
from annotation.models import Identity, Role, User
from rewardmodel.core.validation import storable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Person:
    """What the provider says of someone who has signed in there."""

    issuer: str
    subject: str
    email: str
    """Empty unless the provider has verified it."""
    nickname: str

    @classmethod
    def from_claims(cls, claims: Mapping[str, Any]) -> Self:
        email = storable(str(claims.get("email") or ""))[:254]
        # Amazon Cognito sends it as text.
        verified = claims.get("email_verified") is True or claims.get("email_verified") == "true"
        nickname = str(claims.get("preferred_username") or email).partition("@")[0]
        return cls(claims["iss"], str(claims["sub"]), email if verified else "", nickname)


def user_of(person: Person) -> User | None:
    return User.objects.filter(identity__issuer=person.issuer, identity__subject=person.subject).first()


def _projects_for(person: Person) -> list[str]:
    """The operator's entries for the person's domain: a project's name, or empty text for none."""
    _, at, domain = person.email.lower().rpartition("@")
    entries = (entry.partition("=") for entry in settings.OIDC_DOMAINS)
    return [name.strip() for allowed, _, name in entries if at and domain == allowed.strip(" @").lower()]


def _free_name(wanted: str) -> str:
    stem = re.sub(r"[^\w.+-]", "", User.normalize_username(wanted))[:100] or "member"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not User.objects.filter(username__iexact=name).exists())


def _attach(user: User, person: Person) -> None:
    Identity.objects.create(user=user, issuer=person.issuer, subject=person.subject, email=person.email)


@transaction.atomic
def admit(person: Person, invitation_token: str = "") -> User:
    """Return the user that the person signs in as. A newcomer needs an invitation or an allowed domain."""
    user, names = user_of(person), _projects_for(person)
    if user is None:
        if not (invitation_token or names):
            raise Forbidden(_why_not(person))
        user = User.objects.create_user(_free_name(person.nickname))
        _attach(user, person)
        if invitation_token:
            team.accept(invitation_token, user)
    if not user.is_active:
        raise Forbidden("This account is switched off.")
    for name in filter(None, names):
        _join(user, name)
    return user


def _why_not(person: Person) -> str:
    unverified = settings.OIDC_DOMAINS and not person.email
    return (
        f"{'Your provider has not verified your e-mail address, and y' if unverified else 'Y'}"
        "ou have no account here. Ask a project's admin for an invitation link. If you have a password, "
        "sign in with it, and choose Single sign-on under your name."
    )


def _join(user: User, name: str) -> None:
    try:
        project = projects.find(name)
    except NotFound:
        logger.warning("STEPMARK_OIDC_DOMAINS names the project %r, which does not exist.", name)
        return
    # A member who was deactivated stays so.
    if project.members.get_or_create(user=user, defaults={"role": Role.LABELER})[1]:
        text = "Joined with the labeler role, by single sign-on from an allowed domain."
        audit.record(project, user, audit.Kind.TEAM, text)


@transaction.atomic
def link(user: User, person: Person) -> None:
    """Let the person sign in as this user from now on. The caller has checked the user's password."""
    Identity.objects.filter(user=user).delete()
    Identity.objects.filter(issuer=person.issuer, subject=person.subject).delete()
    _attach(user, person)
    audit.record_about(user, user, "Linked their account to single sign-on.")


@transaction.atomic
def unlink(user: User) -> None:
    if not user.has_usable_password():
        raise Conflict("You have no password, so this is your only way to sign in.")
    if Identity.objects.filter(user=user).delete()[0]:
        audit.record_about(user, user, "Unlinked their account from single sign-on.")
