"""No lost work, whatever fails."""

import pytest
from playwright.sync_api import expect

from annotation.models import Annotation
from tests.pages import press, shown_ratings, submit, type_sign_in
from tests.world import PASSWORD, sums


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
