from knox import auth
from knox.models import AuthToken
from rest_framework.exceptions import AuthenticationFailed

from annotation.domain.people import tokens
from annotation.models import User


class TokenAuthentication(auth.TokenAuthentication):
    """Checks a token in one query. Ours never expire, so knox's search for expired ones is skipped."""

    def authenticate_credentials(self, token: bytes) -> tuple[User, AuthToken]:
        if found := tokens.find(token):
            return self.validate_user(found)
        raise AuthenticationFailed("Invalid token.")
