import pytest
from playwright.sync_api import expect

from tests.judges import Critic
from tests.world import sums

pytestmark = pytest.mark.slow


def test_from_adding_a_judge_to_a_release_with_accepted_labels(world, visit, chat):
    world.load(sums(40))
    chat.answer = Critic()
    page = visit(world.admin, world.url("judges"))

    def run_job(button):
        page.get_by_role("button", name=button).click()
        page.wait_for_url("**/jobs/*/")
        world.run_queued()
        page.reload()

    page.get_by_role("link", name="Add a judge").click()
    page.get_by_label("Chat model").fill("critic")
    page.get_by_label("Server").select_option(chat.url)
    page.get_by_role("button", name="Add the judge").click()
    run_job("Judge them all")

    page.goto(world.url("accept-verdicts"))
    expect(page.get_by_text("the audit is too small")).to_be_visible()
    page.get_by_label("Solutions to audit").fill("12")
    run_job("Open an audit batch")
    for _ in range(12):
        world.label(world.labeler)

    page.goto(world.url("accept-verdicts"))
    page.get_by_label("Largest error").fill("20")
    page.get_by_role("button", name="Work it out").click()
    expect(page.get_by_role("img", name="Accepted")).to_be_visible()
    page.get_by_role("button", name="Accept 28 verdicts").click()
    expect(page.get_by_text("28 verdicts are accepted")).to_be_visible()

    page.goto(world.url("releases"))
    page.get_by_label("Name", exact=True).fill("v1")
    page.get_by_text("Filters", exact=True).click()
    page.get_by_label("only accepted verdicts").check()
    run_job("Freeze")
    page.get_by_role("link", name="See the release").click()
    expect(page.get_by_text("28 (70.0%) are a model's verdicts")).to_be_visible()
