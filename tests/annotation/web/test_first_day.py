"""Each page of a newcomer's first day is true, and leads on to the next."""

import pytest
from bs4 import BeautifulSoup
from django.test import Client

from annotation.domain.people import team
from annotation.models import Role
from rewardmodel.core.errors import Refusal
from tests import forms
from tests.judges import CLEAN, Critic, add_judge, furnish_with_judges, import_verdicts, run_judge
from tests.world import sums


def main(world, name, *args, member=None):
    page = world.client(member or world.admin).get(world.url(name, *args))
    return BeautifulSoup(page.text, "html.parser").main


def test_only_an_empty_project_asks_what_you_have(world):
    assert [h.text for h in main(world, "home").select("h3")] == [
        "Problems",
        "Samples",
        "Labels",
        "Agent traces",
    ]
    world.load(sums(2), split="test")
    home = main(world, "home").text
    assert ("What do you have?" in home, "Move problems to train" in home) == (False, True)


def test_home_names_the_strategy_of_a_batch_that_no_model_picked(world):
    world.load(sums(4))
    world.batch(2, strategy="informative")
    assert "informative picks; 2 in the pool" in main(world, "home").text


def test_a_batch_leads_those_whom_it_is_for_to_labeling_and_the_last_task_leads_home(world):
    world.load(sums(1))
    world.batch(assignees=[world.researcher.user.username])
    assert "Start labeling" in main(world, "batch", 1, member=world.researcher).text
    assert "Start labeling" not in main(world, "batch", 1).text
    assert "See what comes next" in main(world, "label").text
    assert "See what comes next" not in main(world, "label", member=world.labeler).text


@pytest.mark.parametrize(("kind", "proposed"), [("maths", "prm800k"), ("agent", "messages")])
def test_the_proposed_format_can_hold_the_projects_labels(world, kind, proposed):
    world.configure(kind=kind)
    for name in ("export", "releases"):
        assert forms.read(main(world, name).form, "/").values["format"] == [proposed]


def test_an_invitation_says_when_only_this_machine_can_open_it(world, settings):
    settings.ALLOWED_HOSTS = ["127.0.0.1", "labels.example.org"]
    client = world.client(world.admin)
    pages = [
        client.post(world.url("team"), {"role": "labeler", "note": host}, HTTP_HOST=host, follow=True).text
        for host in settings.ALLOWED_HOSTS
    ]
    assert [("/join/" in page, "own machine" in page) for page in pages] == [(True, True), (True, False)]


def test_a_used_invitation_leads_back_only_the_one_who_used_it(world, elsewhere):
    token = team.invite(world.admin, Role.LABELER)
    member = team.accept(token, elsewhere.labeler.user)
    link = f"/join/{token}/"
    assert world.client(member).get(link).url == world.url("home")
    assert world.client(world.labeler).get(link).status_code == 404
    assert ">Sign in<" in Client().get(link).text


def test_a_judge_shows_its_cost_before_anyone_has_labelled(world, chat):
    world.load(sums(23))
    chat.answer = Critic()
    assert not main(world, "new-judge").select("details[open]")
    judge = add_judge(world, chat)
    assert [b["name"] for b in main(world, "judge", judge.pk).select("button[name]")] == ["few"]
    world.client(world.admin).post(world.url("run-judge", judge.pk), {"few": ""})
    world.run_queued()
    assert "3 solutions, for about 330 tokens" in main(world, "judge", judge.pk).text


def test_a_judges_failed_job_is_set_up_again_on_that_judges_page(world, chat):
    world.load(sums(1))
    judge = add_judge(world, chat)
    chat.answer = lambda body: (401, {"error": {"message": "No key."}}, {})
    with pytest.raises(Refusal, match="MY_KEY"):
        run_judge(world)
    again = main(world, "job", world.project.jobs.filter(parent=None).latest("pk").pk).find(
        "a", string="Set it up again"
    )
    assert world.client(world.admin).get(again["href"]).url == world.url("judge", judge.pk)


def test_one_judge_is_offered_an_audit_that_can_accept_and_no_batch_of_disagreements(world):
    import_verdicts(world, {"one": [CLEAN] * 60})
    page = main(world, "accept-verdicts")
    assert f"at least {page.select_one('[name=size]')['value']} more" in page.text
    assert "what they differ on" not in main(world, "judges").text
    import_verdicts(world, {"two": [CLEAN]})
    assert "what they differ on" in main(world, "judges").text


def test_pages_that_count_the_pool_mention_accepted_verdicts(world, chat):
    def mentions():
        return ["accepted verdict" in main(world, name).text.lower() for name in ("home", "new-batch")]

    assert mentions() == [False, False]
    furnish_with_judges(world, chat)
    assert mentions() == [True, True]
