import io
import json
from unittest.mock import patch

import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client

from annotation.domain.core.errors import Conflict
from annotation.domain.loop import loop_policy
from annotation.domain.people import erasing, passwords, sign_on, team
from annotation.models import Identity, Role, User
from rewardmodel.core.errors import Refusal
from tests.world import PASSWORD, sums


def whole_database():
    rows = [list(table._base_manager.values()) for table in apps.get_models(include_auto_created=True)]
    return repr([rows, [session.get_decoded() for session in Session.objects.all()]])


def log(world):
    return [event.text for event in world.project.events.order_by("pk")]


def test_an_erased_person_is_nowhere_in_the_database_and_their_labels_are_as_before(world, elsewhere):
    user = User(username="ada.lovelace")
    user.set_password(PASSWORD)
    ada = team.accept(team.invite(world.admin, Role.LABELER, "Augusta King"), user)
    team.invite(world.admin, Role.LABELER, "a spare for ada.lovelace")
    team.add_user("ada.lovelace", elsewhere.project, None)
    elsewhere.join(world.admin.user.username, Role.ADMIN)
    sign_on.link(user, sign_on.Person("https://id.example.org", "1815", "countess@example.org", "ada"))
    world.load(sums(3))
    world.batch(assignees=["ada.lovelace", "sums-teammate"], size=2)
    loop_policy.save_policy(world.project, loop_policy.Policy(assignees=["ada.lovelace"]))
    world.label(ada, [1, -1])
    held = world.take(ada)
    team.pause(ada, world.admin.user)
    world.api(world.admin).get("export", format="prm800k", labeler="ada.lovelace").getvalue()
    Client().post("/sign-in/", {"username": "ada.lovelace", "password": "wrong"})
    browser, script, before = world.client(ada), world.api(ada), world.exported()
    traces = ("lovelace", "Augusta", "countess", user.password, f"'_auth_user_id': '{user.pk}'")
    assert all(trace in whole_database() for trace in traces)

    admin = world.client(world.admin)
    assert "Their 1 label," in admin.get(world.url("erase-member", ada.pk)).text
    assert "not the name" in admin.post(world.url("erase-member", ada.pk), {"confirm": "ada"}).text
    admin.post(world.url("erase-member", ada.pk), {"confirm": "ada.lovelace"})

    assert [trace for trace in traces if trace in whole_database()] == []
    assert world.exported() == world.exported(labeler=str(user.pseudonym)) == before
    assert (browser.get(world.url("home")).status_code, script.next().status_code) == (302, 401)
    assert f"Paused {erasing.erased_name(user)}." in log(world)
    assert log(elsewhere)[-1].startswith("Erased a person")
    assert world.take(world.teammate).task == held.task
    assert team.add_user("ada.lovelace", world.project, None)[0].user != user


@pytest.mark.parametrize("name", ["ann", "admin"])
def test_only_the_name_is_replaced_in_the_audit_log(world, name):
    member, _ = team.add_user(name, world.project, Role.ADMIN)
    for other in (f"jo{name}", f"{name}.lee", f"{name}-2"):
        team.add_user(other, world.project, None)
    team.change(member, Role.LABELER)
    team.change(member, Role.ADMIN)
    erasing.erase(member.user, None)
    new = member.user.username
    assert log(world)[:6] == [
        f"Added {new}, with the admin role.",
        *(f"Added {other}, with the labeler role." for other in (f"jo{name}", f"{name}.lee", f"{name}-2")),
        f"Changed the role of {new} from admin to labeler.",
        f"Changed the role of {new} from labeler to admin.",
    ]


def test_who_cannot_be_erased(world, elsewhere):
    guest, client = world.join(elsewhere.labeler.user.username), world.client(world.admin)
    assert client.post(world.url("erase-member", guest.pk), {"confirm": str(guest)}).status_code == 403
    assert "cannot erase yourself" in client.get(world.url("erase-member", world.admin.pk)).text
    with pytest.raises(Conflict, match="only admin of Sums"):
        erasing.erase(world.admin.user, None)
    assert not User.objects.filter(is_active=False).exists()


def test_an_erased_person_cannot_be_brought_back(world):
    erasing.erase(world.labeler.user, None)
    for undo in (
        lambda: team.change(world.labeler, active=True),
        lambda: team.add_user(world.labeler.user.username, world.project, None),
        lambda: passwords.reset_link(world.admin, world.labeler),
        lambda: erasing.erase(world.labeler.user, None),
    ):
        with pytest.raises(Refusal, match="has been erased"):
            undo()


def test_the_command_says_what_would_go_and_asks(world, capsys):
    def erase(*arguments):
        with patch("sys.stdin", io.StringIO()), patch("annotation.site.database.prepare"):
            call_command("erase-user", "sums-labeler", "--json", *arguments, stdout=(out := io.StringIO()))
        return json.loads(out.getvalue())

    with pytest.raises(SystemExit, match="Nothing was changed"):
        erase()
    assert "Projects: sums. Labels that stay: 0." in capsys.readouterr().err
    assert erase("--yes")["pseudonym"] == str(world.labeler.user.pseudonym)
    with pytest.raises(SystemExit, match="no user"):
        erase("--yes")


@pytest.mark.parametrize("by", ["link", "operator"])
def test_a_password_reset_ends_tokens_sessions_and_single_sign_on(world, by):
    sign_on.link(world.labeler.user, sign_on.Person("https://id.example.org", "1", "", ""))
    browser, script, other = world.client(world.labeler), world.api(world.labeler), world.api(world.teammate)
    if by == "link":
        visitor, link = Client(), "/password/{}/{}/".format(*passwords.reset_link(world.admin, world.labeler))
        form = visitor.get(link).url
        visitor.post(form, {"new_password1": "short", "new_password2": "short"})
        assert script.next().status_code == 204
        visitor.post(form, {"new_password1": "another phrase", "new_password2": "another phrase"})
    else:
        with patch("getpass.getpass", return_value="another phrase"):
            call_command("changepassword", "sums-labeler", stdout=io.StringIO())
    assert (script.next().status_code, other.next().status_code) == (401, 204)
    assert (browser.get(world.url("home")).status_code, Identity.objects.exists()) == (302, False)
    assert "was reset" in log(world)[-1]
