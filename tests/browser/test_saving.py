"""No lost work, whatever fails."""

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone
from playwright.sync_api import expect

from annotation.models import Annotation, Lease
from tests.pages import press, set_visibility, shown_ratings, submit, type_sign_in
from tests.world import PASSWORD, sums

pytestmark = pytest.mark.slow


@pytest.fixture
def page(world, visit):
    world.load(sums(2))
    world.batch()
    return visit(world.labeler, world.url("label"))


def failure(page):
    return page.get_by_role("alert")


def test_a_submit_fails_with_500_then_a_reload_then_a_retry(page):
    page.route("**/draft/", lambda route: route.fulfill(status=500))
    page.route("**/submit/", lambda route: route.fulfill(status=500), times=1)
    press(page, "1 3 Enter")
    expect(failure(page)).to_contain_text("Not saved. The server answered with error 500")
    page.reload()
    assert shown_ratings(page) == ["1", "-1", ""]
    submit(page)
    assert [label.label.ratings() for label in Annotation.objects.all()] == [[1, -1]]


def test_a_submit_whose_answer_is_lost_is_stored_once(page):
    page.route("**/submit/", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "3 Enter")
    expect(failure(page)).to_contain_text("cannot be reached")
    assert Annotation.objects.count() == 1
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("link", name="Correct it")).to_be_visible()
    assert Annotation.objects.count() == 1


def test_rating_goes_on_without_a_connection(page):
    page.context.set_offline(True)
    press(page, "1 2")
    assert shown_ratings(page) == ["1", "0", ""]
    expect(page.get_by_text("Draft kept in this browser only")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Draft saved")).to_be_visible()


def test_a_draft_follows_the_labeler_to_another_browser(world, visit, page):
    press(page, "2 n")
    page.keyboard.type("half a thought")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    other = visit(world.labeler, world.url("label"))
    assert shown_ratings(other) == ["0", "", ""]
    expect(other.get_by_label("Note on step 2")).to_have_value("half a thought")


@pytest.mark.parametrize("cookie", ["sessionid", None])
def test_ratings_survive_an_expired_sign_in(world, page, cookie):
    page.context.clear_cookies(name=cookie)
    press(page, "1 3 Enter")
    expect(failure(page)).to_contain_text("signed out")
    page.get_by_role("link", name="Sign in again").click()
    type_sign_in(page, world.labeler.user.username, PASSWORD)
    submit(page)
    assert Annotation.objects.get().label.ratings() == [1, -1]


def test_the_second_of_two_tabs_gets_a_clear_conflict(page):
    second = page.context.new_page()
    second.goto(page.url)
    submit(page, "3 Enter")
    press(second, "1 1 1 Enter")
    expect(failure(second)).to_contain_text("already submitted with different ratings")
    assert Annotation.objects.get().first_error == 0
    second.get_by_role("link", name="Reload and go on").click()
    expect(second.locator(".summary")).to_have_text("0 of 3 rated")


LONG = [{"problem": "Count.", "steps": [f"Step number {i}" for i in range(1, 81)]}]


def rated(page):
    return page.locator(".summary")


def test_reloading_a_tab_that_was_left_behind_keeps_the_later_work(bench):
    first = bench(LONG)
    press(first, "1 " * 20)
    second = first.context.new_page()
    second.goto(first.url)
    press(second, "2 " * 40)
    set_visibility(first, "hidden")
    first.reload()
    expect(rated(first)).to_have_text("60 of 80 rated")
    # Without a reload, too, a tab goes on from what the other did.
    press(first, "1")
    expect(rated(second)).to_have_text("61 of 80 rated")
    expect(second.locator(".step.current .number")).to_have_text("62")


def test_a_browser_that_was_left_behind_takes_the_later_work_and_can_undo_that(world, visit, bench):
    first = bench(LONG)
    press(first, "1 1")
    expect(first.get_by_text("Draft saved")).to_be_visible()
    second = visit(world.labeler, world.url("label"))
    press(second, "2 2 2")
    expect(second.get_by_text("Draft saved")).to_be_visible()
    set_visibility(first, "hidden")
    set_visibility(first, "visible")
    expect(rated(first)).to_have_text("5 of 80 rated")
    assert len(Lease.objects.get().draft["steps"]) == 5
    press(first, "u")
    expect(rated(first)).to_have_text("2 of 80 rated")


def test_a_draft_whose_request_hangs_is_not_called_saved(page):
    press(page, "1")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.clock.install()
    hanging = []
    page.route("**/draft/", lambda route: hanging.append(route))
    with page.expect_request("**/draft/"):
        press(page, "1")
    expect(page.locator(".draft-state")).to_have_text("Saving the draft…")
    page.clock.fast_forward(9000)
    expect(page.locator(".draft-state")).to_have_text("Draft kept in this browser only")
    page.unroute("**/draft/")
    page.clock.fast_forward(11_000)
    expect(page.locator(".draft-state")).to_have_text("Draft saved")


def test_the_waiting_page_says_when_it_can_no_longer_ask(world, visit):
    page = visit(world.labeler, world.url("my-work"))
    page.clock.install()
    page.goto(world.url("label"))
    page.context.set_offline(True)
    page.clock.fast_forward(5000)
    expect(failure(page)).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.clock.fast_forward(5000)
    expect(failure(page)).to_be_hidden()
    page.context.clear_cookies()
    page.clock.fast_forward(5000)
    expect(failure(page)).to_contain_text("signed out")
    page.get_by_role("link", name="Sign in again").click()
    type_sign_in(page, world.labeler.user.username, PASSWORD)
    expect(page.get_by_role("heading", name="nothing to label")).to_be_visible()


@pytest.mark.parametrize(
    ("meanwhile", "counted"), [("nothing", True), ("taken", True), ("labelled", False), ("moved on", False)]
)
def test_ratings_made_offline_outlive_both_the_hold_and_the_sign_in(world, page, meanwhile, counted):
    lease = Lease.objects.get()
    page.context.set_offline(True)
    press(page, "1 3")
    expect(page.get_by_text("Draft kept in this browser only")).to_be_visible()
    Session.objects.update(expire_date=timezone.now())
    world.expire_leases()
    if meanwhile == "taken":
        assert world.take(world.teammate).task == lease.task
    elif meanwhile != "nothing":
        assert world.label(world.teammate).lease.task == lease.task
    if meanwhile == "moved on":
        # As from another computer, which knows nothing of these ratings.
        assert world.take(world.labeler) != lease

    page.context.set_offline(False)
    page.get_by_role("link", name="Sign in again").click()
    assert Lease.objects.get(pk=lease.pk).draft is None
    type_sign_in(page, world.labeler.user.username, PASSWORD)
    if meanwhile == "moved on":
        page.get_by_role("link", name="Finish that task").click()
    expect(rated(page)).to_have_text("First error at step 2")
    expect(page.get_by_text("Your hold on this task has ended")).to_have_count(int(meanwhile != "nothing"))
    submit(page)
    label = lease.annotations.get()
    assert (label.label.ratings(), label.counted) == ([1, -1], counted)
    page.reload()
    expect(rated(page)).to_have_text("0 of 3 rated")
    expect(page.get_by_role("link", name="Finish that task")).to_have_count(0)


def test_a_task_that_went_to_someone_else_unrated_gives_way_to_the_next(world, page):
    lost = Lease.objects.get()
    world.expire_leases()
    world.label(world.teammate)
    page.reload()
    expect(page.locator(f".workbench:not([data-key='{lost.pk}']) .step.current")).to_be_focused()
    page.goto(world.url("my-work"))
    expect(page.get_by_role("link", name="Finish that task")).to_be_hidden()


@pytest.mark.parametrize("keys", ["1 " * 30, "1 " * 40 + "k " * 10], ids=["rated so far", "gone back"])
def test_a_reload_comes_back_to_the_step_in_hand_with_the_thinking_open(bench, keys):
    page = bench([LONG[0] | {"thinking": "Let me think.\n\n" * 80}])
    page.get_by_text("The model's thinking").click()
    press(page, keys)
    page.reload(wait_until="networkidle")
    expect(page.locator(".step.current .number")).to_have_text("31")
    expect(page.locator(".step.current")).to_be_in_viewport(ratio=1)
    expect(page.locator(".thinking")).to_have_attribute("open", "")
