"""A correction shows what is stored, and changes only what the labeler changed."""

import pytest
from playwright.sync_api import expect

from annotation.models import Annotation
from tests.pages import press, shown_ratings, stored, submit
from tests.world import sums

pytestmark = pytest.mark.slow


def open_correction(page, world):
    page.goto(world.url("my-work"))
    page.get_by_role("link", name="What is").click()
    expect(page.locator(".step.current")).to_be_focused()


def save(page, keys="Enter"):
    press(page, keys)
    expect(page.get_by_text("Your correction is saved.")).to_be_visible()


@pytest.fixture
def stopped(world, bench):
    def stopped(keys):
        page = bench(sums(1))
        press(page, keys)
        page.keyboard.type("first reason")
        submit(page)
        open_correction(page, world)
        return page

    return stopped


@pytest.mark.parametrize(
    ("keys", "finish", "ratings"),
    [("3 b", "bad_problem", [-1]), ("b", "bad_problem", []), ("1 g", "give_up", [1])],
)
def test_the_reason_for_stopping_can_be_corrected(stopped, keys, finish, ratings):
    page = stopped(keys)
    expect(page.get_by_label("Why you stopped")).to_have_value("first reason")
    page.get_by_label("Why you stopped").fill("second reason")
    save(page, "Enter Enter")
    assert (stored().finish_reason, stored().comment) == (finish, "second reason")
    assert stored().label.ratings() == ratings
    expect(page.get_by_role("row").last).to_contain_text("second reason")


def test_finishing_the_ratings_ends_a_give_up(stopped):
    save(stopped("1 g"), "1 1 Enter")
    assert stored().finish_reason == "solution"


def test_a_report_stands_until_it_is_taken_back(stopped):
    page = stopped("b")
    press(page, "3")
    expect(page.locator(".summary")).to_have_text("Reported as a bad problem")
    page.get_by_role("button", name="Take that back").click()
    save(page)
    assert stored().finish_reason == "found_error"


def test_a_change_that_was_left_unsaved_says_so_and_can_be_discarded(world, bench):
    page = bench(sums(1))
    submit(page, "1 3 Enter")
    open_correction(page, world)
    notice = page.get_by_text("Your changes are not saved yet.")
    expect(notice).to_be_hidden()
    press(page, "1 1")
    page.goto(world.url("my-work"))
    expect(page.get_by_text("Unsaved changes")).to_be_visible()
    open_correction(page, world)
    expect(notice).to_be_visible()
    assert shown_ratings(page) == ["1", "1", "1"]
    page.get_by_role("button", name="Discard them").click()
    expect(notice).to_be_hidden()
    assert shown_ratings(page) == ["1", "-1", ""]
    page.goto(world.url("my-work"))
    expect(page.get_by_text("Unsaved changes")).to_be_hidden()
    assert Annotation.objects.count() == 1
