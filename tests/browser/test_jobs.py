"""What only a browser shows of forms and progress: double clicks, reloads, Enter, and pages that refresh."""

from playwright.sync_api import expect

from annotation.domain.jobs import job_queue
from annotation.domain.people import team
from annotation.models import Job, Role
from tests.world import PASSWORD, sums


def test_a_double_click_opens_one_batch_and_a_reload_makes_no_second_invitation(world, visit):
    world.load(sums(9))
    page = visit(world.admin, world.url("new-batch"))
    page.get_by_role("button", name="Open the batch").dblclick()
    page.wait_for_url("**/jobs/*/")
    assert Job.objects.filter(kind="batch").count() == 1

    page.goto(world.url("team"))
    page.get_by_role("button", name="Make an invitation link").click()
    expect(page.get_by_role("button", name="Withdraw")).to_have_count(1)
    page.reload()
    assert world.project.invitations.count() == 1


def test_a_double_click_on_joining_signs_the_newcomer_in(world, visit):
    page = visit(world.admin, "/projects/")
    page.context.clear_cookies()
    page.goto(f"/join/{team.invite(world.admin, Role.LABELER)}/")
    page.get_by_label("Username").fill("newcomer")
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    sent = []
    # The first request is held back, so that the second click comes while the page is still there.
    page.route("**/join/**", lambda route: sent.append(route))
    page.evaluate(
        """() => { const button = document.querySelector("main form button");
            button.click(); setTimeout(() => button.click(), 100); }"""
    )
    page.wait_for_timeout(600)
    assert len(sent) == 1
    sent[0].continue_()
    page.wait_for_url("**/projects/**")


def test_enter_starts_no_study_and_the_loops_progress_refreshes(world, visit):
    page = visit(world.researcher, world.url("studies"))
    page.locator("main form input:visible").first.press("Enter")
    page.goto(world.url("loop"))
    assert not Job.objects.exists()

    attempt = job_queue.Attempt(world.start("train", Job.Lane.MODEL))
    attempt.advance("Reading the training steps", 3, 4)
    expect(page.get_by_text("Reading the training steps")).to_be_visible(timeout=15_000)
