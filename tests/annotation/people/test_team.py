import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotation.domain.people import team
from annotation.models import Invitation, Membership, Project, Role, User
from rewardmodel.core.errors import Refusal
from tests.world import sums

NEW_USER = {"username": "newcomer", "password1": "a long passphrase", "password2": "a long passphrase"}


def link_on(response):
    return re.search(r'class="secret">http://testserver([^<]+)<', response.text)[1]


def test_an_invitation_makes_one_account_with_its_role(world):
    link = link_on(world.client(world.admin).post(world.url("team"), {"role": "researcher"}, follow=True))
    assert link.split("/")[-2] not in str(Invitation.objects.values().get())
    visitor = Client()
    assert visitor.post(link, NEW_USER, follow=True).request["PATH_INFO"] == world.url("home")
    assert Membership.objects.get(user__username="newcomer").role == "researcher"
    assert Client().post(link, NEW_USER | {"username": "second"}).status_code == 404
    assert not User.objects.filter(username="second").exists()


def test_someone_with_an_account_joins_with_it_and_a_member_does_not_use_the_link_up(world, elsewhere):
    link = f"/join/{team.invite(world.admin, Role.LABELER)}/"
    assert world.client(world.admin).post(link).status_code == 400
    elsewhere.client(elsewhere.labeler).post(link)
    assert elsewhere.labeler.user.memberships.count() == 2
    assert Membership.objects.get(pk=world.admin.pk).role == "admin"


def test_links_die_when_expired_withdrawn_or_their_admin_is_demoted(world):
    other = world.join("other-admin", Role.ADMIN)
    tokens = [team.invite(admin, Role.ADMIN) for admin in (world.admin, world.admin, other, world.admin)]
    expired, withdrawn, *_ = Invitation.objects.order_by("pk")
    Invitation.objects.filter(pk=expired.pk).update(expires_at=timezone.now() - timedelta(seconds=1))
    world.client(world.admin).post(world.url("withdraw-invitation", withdrawn.pk))
    team.change(other, role=Role.LABELER)
    assert [Client().get(f"/join/{token}/").status_code for token in tokens] == [404, 404, 404, 200]


def test_a_reset_link_sets_a_password_once(world):
    link = link_on(world.client(world.admin).post(world.url("password-link", world.labeler.pk), follow=True))
    visitor = Client()
    visitor.post(
        visitor.get(link).url, {"new_password1": "another phrase", "new_password2": "another phrase"}
    )
    signing_in = {"username": world.labeler.user.username, "password": "another phrase"}
    assert Client().post("/sign-in/", signing_in).status_code == 302
    assert "has been used" in Client().get(link).text


def test_a_reset_link_dies_when_its_maker_is_removed_or_its_user_joins_another_project(world, elsewhere):
    other = world.join("other-admin", Role.ADMIN)
    for admin, change in (
        (other, lambda: team.change(other, active=False)),
        (world.admin, lambda: elsewhere.join(world.labeler.user.username)),
    ):
        link = link_on(world.client(admin).post(world.url("password-link", world.labeler.pk), follow=True))
        assert Client().get(link).status_code == 302
        change()
        assert "has been used" in Client().get(link).text


def test_adding_a_member_again_keeps_their_role_and_the_last_admin(world):
    assert team.add_user(world.admin.user.username, world.project, None)[0].role == "admin"
    with pytest.raises(Refusal, match="needs an admin"):
        team.add_user(world.admin.user.username, world.project, Role.LABELER)


def test_an_admin_cannot_take_over_an_account_that_reaches_another_project(world, elsewhere):
    guest = world.join(elsewhere.admin.user.username)
    assert world.client(world.admin).post(world.url("password-link", guest.pk)).status_code == 403


def test_deactivating_ends_sessions_tokens_and_leases_for_good(world):
    world.load(sums(1))
    world.batch()
    client, api, admin = world.client(world.labeler), world.api(world.labeler), world.client(world.admin)
    assert (client.get(world.url("label")).status_code, world.api(world.teammate).next().status_code) == (
        200,
        204,
    )
    admin.post(world.url("member", world.labeler.pk), {"action": "deactivate"})
    assert world.api(world.teammate).next().status_code == 200
    world.labeler.user.refresh_from_db()
    assert world.client(world.labeler).get(world.url("home")).status_code == 404
    admin.post(world.url("member", world.labeler.pk), {"action": "reactivate"})
    assert (client.get(world.url("home")).status_code, api.next().status_code) == (302, 401)
    assert world.client(world.labeler).get(world.url("home")).status_code == 200


@pytest.mark.parametrize("change", [{"role": Role.LABELER}, {"active": False}])
def test_the_last_admin_stays(world, change):
    with pytest.raises(Refusal, match="needs an admin"):
        team.change(world.admin, **change)
    assert world.project.members.filter(role="admin", active=True).count() == 1


def test_roles_are_set_on_a_page(world):
    world.client(world.admin).post(world.url("member", world.labeler.pk), {"role": "researcher"})
    assert world.client(world.labeler).get(world.url("models")).status_code == 200


def test_an_admin_creates_a_project_and_runs_it(world):
    client = world.client(world.admin)
    assert "taken" in client.post("/new-project/", {"name": "SUMS"}).text
    page = client.post("/new-project/", {"name": "Алгебра 2"}, follow=True)
    assert "Import a file" in page.text
    assert Project.objects.get(slug="алгебра-2").members.get().user == world.admin.user


def test_settings_are_checked_together(world):
    client = world.client(world.admin)
    form = client.get(world.url("settings")).context["form"].initial | {"split_by": "separator"}
    assert "Nothing was saved" in client.post(world.url("settings"), form).text
    client.post(world.url("settings"), form | {"separator": " | "})
    world.project.refresh_from_db()
    assert world.project.splitter.split("a | b").steps == ["a", "b"]
