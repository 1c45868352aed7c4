"""Single sign-on, against a real OpenID provider on loopback, which checks the secret and the nonce."""

import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from django.contrib.auth import get_user
from django.test import Client

from annotation.domain.people import erasing, team
from annotation.models import Identity, Role, User
from tests.deployed.servers import free_ports, listens
from tests.waiting import eventually
from tests.world import PASSWORD


@pytest.fixture(scope="module")
def issuer():
    [port] = free_ports(1)
    options = ["--port", str(port), "--require-registration", "true", "--require-nonce", "true"]
    with subprocess.Popen([sys.executable, "-m", "oidc_provider_mock", *options]) as server:
        try:
            eventually(lambda: listens(port), 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def provider(issuer, settings, db):
    callback = {"redirect_uris": ["http://testserver/sign-on/callback/"]}
    client = requests.post(f"{issuer}/oauth2/clients", json=callback).json()
    settings.OIDC_ISSUER, settings.OIDC_DOMAINS = issuer, ["Lab.example=Sums", "friends.example"]
    settings.OIDC_CLIENT_ID, settings.OIDC_CLIENT_SECRET = client["client_id"], client["client_secret"]
    return issuer


def at_the_provider(browser, subject, email, verified=True, next="", **form):
    """Sign in there, and return the address to which it sends the browser back."""
    there = browser.get("/sign-on/start/", {"next": next}).url
    claims = {"email": email} | ({} if verified is None else {"email_verified": verified})
    requests.put(f"http://{urlsplit(there).netloc}/users/{subject}", json=claims).raise_for_status()
    return requests.post(there, {"sub": subject, **form}, allow_redirects=False).headers["Location"]


def sign_on(*arguments, browser=None, **options):
    browser = browser or Client()
    response = browser.get(at_the_provider(browser, *arguments, **options))
    return get_user(browser), response


def test_a_verified_address_of_an_allowed_domain_joins_its_project_as_a_labeler(world):
    user, response = sign_on("1", "ada@LAB.example", next=world.url("label"))
    assert (user.username, user.has_usable_password(), response.url) == ("ada", False, world.url("label"))
    assert list(user.memberships.values_list("project", "role")) == [(world.project.pk, "labeler")]
    assert "by single sign-on" in world.project.events.get().text
    assert sign_on("1", "ada.king@other.example")[0] == user
    assert not sign_on("2", "friend@friends.example")[0].memberships.exists()


@pytest.mark.parametrize(
    ("email", "verified"),
    [
        ("ada@lab.example", False),
        ("ada@lab.example", "false"),
        ("ada@lab.example", None),
        ("ada@other.example", True),
        ("ada@notlab.example", True),
        ("ada@lab.example.other.example", True),
        ("lab.example", True),
    ],
)
def test_nobody_else_gets_an_account(email, verified):
    user, response = sign_on("1", email, verified)
    assert (user.is_authenticated, response.status_code, User.objects.exists()) == (False, 403, False)
    assert "invitation" in response.text


def test_an_invitation_lets_in_one_person_of_any_address_with_its_role(world):
    link = f"/join/{team.invite(world.admin, Role.RESEARCHER)}/"
    assert "Join with single sign-on" in Client().get(link).text
    user, response = sign_on("1", "ada@other.example", False, next=link)
    assert (user.memberships.get().role, user.identity.email, response.url) == ("researcher", "", "/")
    assert sign_on("2", "bob@other.example", next=link)[1].status_code == 404
    assert Identity.objects.count() == 1
    second = f"/join/{team.invite(world.admin, Role.LABELER)}/"
    assert sign_on("1", "ada@other.example", next=second)[1].url == second


@pytest.mark.parametrize("verified", [True, False])
def test_an_address_or_a_name_never_opens_an_existing_account(world, verified):
    User.objects.filter(pk=world.admin.user_id).update(email="sums-admin@lab.example")
    link = f"/join/{team.invite(world.admin, Role.LABELER)}/"
    user, _ = sign_on("1", "sums-admin@lab.example", verified, next=link)
    assert (user.username, user.memberships.get().role) == ("sums-admin-2", "labeler")
    assert sign_on("2", "sums-admin@lab.example", verified)[0] not in (user, world.admin.user)


def test_an_account_is_linked_only_with_its_password_and_can_be_unlinked(world):
    browser = world.client(world.admin)
    assert sign_on("1", "boss@other.example", browser=browser)[1].url == "/sign-on/"
    assert "boss@other.example" in browser.get("/sign-on/").text
    assert "not your password" in browser.post("/sign-on/", {"password": "a guess"}).text
    assert sign_on("1", "boss@other.example")[1].status_code == 403
    browser.post("/sign-on/", {"password": PASSWORD})
    assert sign_on("1", "boss@other.example")[0] == world.admin.user
    browser.post("/sign-on/", {"unlink": ""})
    assert sign_on("1", "boss@other.example")[1].status_code == 403


def test_a_second_account_that_was_made_by_mistake_gives_up_its_sign_on(world):
    by_mistake, _ = sign_on("1", "boss@lab.example", browser=(first := Client()))
    assert first.post("/sign-on/", {"unlink": ""}).status_code == 409
    sign_on("1", "boss@lab.example", browser=(browser := world.client(world.admin)))
    assert f"Until now it signed in as {by_mistake}" in browser.get("/sign-on/").text
    browser.post("/sign-on/", {"password": PASSWORD})
    assert sign_on("1", "boss@lab.example")[0] == world.admin.user


def test_someone_who_was_deactivated_stays_out_and_an_erased_account_is_not_opened(world):
    user, _ = sign_on("1", "ada@lab.example")
    team.change(user.memberships.get(), active=False)
    assert not sign_on("1", "ada@lab.example")[0].memberships.get().active
    erasing.erase(user, None)
    assert sign_on("1", "ada@lab.example")[0] != user


def test_an_answer_works_once_and_only_in_the_browser_that_asked(world):
    browser, other = Client(), Client()
    assert parse_qs(urlsplit(other.get("/sign-on/start/").url).query)["code_challenge_method"] == ["S256"]
    back = at_the_provider(browser, "1", "ada@lab.example", next="https://other.example/")
    assert "another browser" in other.get(back).text
    assert browser.get(back).url == "/"
    assert (browser.get(back).status_code, get_user(other).is_authenticated) == (400, False)


def test_a_token_for_another_request_is_refused(world):
    back = at_the_provider(browser := Client(), "1", "ada@lab.example")
    session = browser.session
    for key in session.keys():  # noqa: SIM118
        if key.startswith("_state"):
            session[key]["data"]["nonce"] = "another"
    session.save()
    assert ("sign-on failed" in browser.get(back).text, Identity.objects.exists()) == (True, False)


def test_each_failure_says_its_cause(settings, provider):
    assert "was cancelled" in sign_on("1", "ada@lab.example", action="deny")[1].text
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "log has the cause" in sign_on("1", "ada@lab.example")[1].text
    settings.OIDC_ISSUER = f"{provider}/no-such-realm"
    assert "did not answer" in Client().get("/sign-on/start/").text
    settings.OIDC_ISSUER = ""
    assert "has no single sign-on" in Client().get("/sign-on/start/").text
    assert ("sign-on" in Client().get("/sign-in/").text, User.objects.exists()) == (False, False)
