"""Single sign-on by OpenID Connect. Authlib does discovery, state, nonce, PKCE and the signatures."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from urllib.parse import urlsplit

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import DjangoOAuth2App, OAuth
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import Resolver404, resolve, reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from joserfc.errors import JoseError
from requests import RequestException

from annotation.domain.people import sign_on
from annotation.forms.people import LinkForm
from annotation.models import Identity, User
from annotation.models.sessions import BACKEND
from annotation.views.access import FORM, posted, signed_in
from rewardmodel.core.errors import Refusal

TIMEOUT_SECONDS = 10
# Keys in the session.
NEXT, TO_LINK = "after sign-on", "sign-on to link"

logger = logging.getLogger(__name__)


def context(request: HttpRequest) -> dict[str, Any]:
    return {"sign_on": settings.OIDC_NAME if settings.OIDC_ISSUER else ""}


@contextmanager
def _provider() -> Iterator[DjangoOAuth2App]:
    if not settings.OIDC_ISSUER:
        raise Refusal("This server has no single sign-on. Sign in with your password.")
    try:
        yield OAuth().register(
            "provider",
            client_id=settings.OIDC_CLIENT_ID,
            client_secret=settings.OIDC_CLIENT_SECRET,
            server_metadata_url=f"{settings.OIDC_ISSUER.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": "openid email profile",
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_SECONDS,
            },
        )
    except RequestException as error:
        logger.warning("The sign-on provider did not answer: %s", error)
        raise Refusal("The sign-on provider did not answer. Try again, or tell the operator.") from None
    except (AuthlibBaseError, JoseError) as error:
        # The error's own words may come from the address bar, so they go only to the log.
        logger.warning("A sign-on failed: %r", str(error))
        cause = {
            "access_denied": "The sign-on was cancelled, or the provider did not let you in.",
            "mismatching_state": "This sign-on has expired, or was begun in another browser. Start again.",
        }.get(error.error or "", "The sign-on failed. Try again. The server's log has the cause.")
        raise Refusal(cause) from None


@never_cache
@require_safe
def start(request: HttpRequest) -> HttpResponse:
    """A link and not a form, since the content security policy lets no form lead to another site."""
    wanted = request.GET.get("next", "")
    with _provider() as provider:
        request.session[NEXT] = wanted if url_has_allowed_host_and_scheme(wanted, None) else ""
        return provider.authorize_redirect(request, request.build_absolute_uri(reverse("sign-on-callback")))


def _person(request: HttpRequest) -> sign_on.Person:
    with _provider() as provider:
        token = provider.authorize_access_token(request)
        if not (claims := token.get("userinfo")):
            raise Refusal("The provider sent no ID token, so it does not speak OpenID Connect.")
        # Some providers leave the address out of the ID token. It and its verification come from one source.
        if "email_verified" not in claims and provider.server_metadata.get("userinfo_endpoint"):
            more = provider.userinfo(token=token)
            if more.get("sub") == claims["sub"] and "email" in more:
                claims = {**claims, **more, "iss": claims["iss"]}
        return sign_on.Person.from_claims(claims)


def _invitation_in(url: str) -> str:
    try:
        page = resolve(urlsplit(url).path)
    except Resolver404:
        return ""
    return page.kwargs["token"] if page.url_name == "join" else ""


@never_cache
@require_safe
def callback(request: HttpRequest) -> HttpResponse:
    person, wanted = _person(request), request.session.pop(NEXT, "")
    known = sign_on.user_of(person)
    if request.user.is_authenticated and request.user != known:
        request.session[TO_LINK] = asdict(person)
        return redirect("sign-on")
    invitation = _invitation_in(wanted)
    login(request, sign_on.admit(person, invitation), BACKEND)
    # A newcomer has used the invitation up. Someone with an account is asked on its page.
    used_up = invitation and not known
    return redirect(wanted if wanted.startswith("/") and not used_up else "start")


@signed_in(FORM)
def account(request: HttpRequest, user: User) -> HttpResponse:
    """Link the user's account to one at the provider, once they have shown that both are theirs."""
    if "unlink" in request.POST:
        sign_on.unlink(user)
        messages.success(request, "Only your password signs you in now.")
        return redirect("sign-on")
    if "cancel" in request.POST:
        request.session.pop(TO_LINK, None)
        return redirect("sign-on")
    person = sign_on.Person(**request.session[TO_LINK]) if TO_LINK in request.session else None
    form = LinkForm(user, posted(request))
    if person and form.is_valid():
        sign_on.link(user, person)
        del request.session[TO_LINK]
        messages.success(request, f"You can now sign in with {settings.OIDC_NAME}.")
        return redirect("sign-on")
    page = {
        "identity": Identity.objects.filter(user=user).first(),
        "person": person,
        "other": person and sign_on.user_of(person),
        "form": form,
    }
    return render(request, "people/accounts/sign_on.html", page)
