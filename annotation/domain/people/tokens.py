"""API tokens. Only a token's hash and its first characters are stored."""

from django.db.models import QuerySet
from knox.crypto import hash_token
from knox.models import AuthToken

from annotation.domain.core.errors import NotFound
from annotation.models import User, prepared
from rewardmodel.core.validation import storable


def new(user: User) -> str:
    """Make an API token and return it. Only its hash is stored, so it cannot be shown again."""
    return str(AuthToken.objects.create(user)[1])


def find(token: bytes) -> AuthToken | None:
    digest = hash_token(token.decode(errors="replace"))
    return prepared.first(
        lambda digest: AuthToken.objects.select_related("user").filter(digest=digest), digest
    )


def of(user: User) -> QuerySet[AuthToken]:
    return AuthToken.objects.filter(user=user).order_by("-created")


def revoke(user: User, key: str) -> None:
    if not of(user).filter(token_key=storable(key)).delete()[0]:
        raise NotFound("You have no such token. It may have been revoked already.")
