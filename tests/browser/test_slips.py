"""Input that was not meant changes nothing."""

import pytest
from playwright.sync_api import expect

from tests.pages import PHONE, press, shown_ratings, stored, submit
from tests.world import sums

pytestmark = pytest.mark.slow

ONE_STEP = [{"problem": "p", "steps": [text]} for text in ("Left", "Right")]


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap_at(page, place, seconds):
    """With the time of the tap stated, since a busy machine would stretch a real pause."""
    session, point = page.context.new_cdp_session(page), dict(zip("xy", place, strict=True))
    for kind, points in (("touchStart", [point]), ("touchEnd", [])):
        event = {"type": kind, "touchPoints": points, "timestamp": page.started + seconds}
        session.send("Input.dispatchTouchEvent", event)


@pytest.fixture
def phone(bench):
    def phone(rows):
        page = bench(rows, PHONE)
        page.started = page.evaluate("Date.now() / 1000")
        return page

    return phone


def test_a_double_tap_rates_one_step_though_the_next_moves_under_the_finger(phone):
    page = phone([{"problem": "Count.", "steps": [f"Step number {i}" for i in range(20)]}])
    press(page, "1 " * 8)
    place = middle(page.locator(".step.current").get_by_role("button", name="Positive"))
    tap_at(page, place, 0)
    expect(page.locator(".summary")).to_have_text("9 of 20 rated")
    assert page.evaluate(
        "([x, y]) => document.elementFromPoint(x, y).matches('.current .rate, .current .rate *')", place
    )
    tap_at(page, place, 0.2)
    # Read at leisure, the next step can be rated in the same place.
    tap_at(page, place, 2)
    page.get_by_role("button", name="Flag", exact=True).last.tap()
    expect(page.locator(".step.current .tags")).to_contain_text("Flagged")
    assert shown_ratings(page).count("1") == 10


def test_on_a_phone_leaving_a_task_takes_two_taps(phone):
    page = phone(sums(1))
    for name in ("Skip", "Give up", "Bad problem"):
        expect(page.get_by_role("button", name=name)).to_be_hidden()
    page.get_by_role("button", name="Cannot rate this?").tap()
    page.get_by_role("button", name="Skip").tap()
    expect(page.get_by_text("Skipped.", exact=True)).to_be_visible()


@pytest.mark.parametrize("stray", ["3", "r", "3 3 1"])
def test_a_key_too_many_does_not_become_the_written_step(bench, stray):
    page = bench(ONE_STEP, mode="phase-1")
    press(page, f"3 3 {stray}")
    expect(page.locator(".editor textarea:visible")).to_have_value("")
    submit(page, "Enter Enter")
    assert (stored().finish_reason, stored().label.steps[0].human_completion) == ("found_error", None)


def test_a_written_step_can_still_begin_with_a_digit(bench):
    page = bench(ONE_STEP, mode="phase-1")
    press(page, "3 3 3")
    page.wait_for_timeout(1100)
    page.keyboard.type("12 * 3 = 36")
    expect(page.locator(".editor textarea:visible").first).to_have_value("12 * 3 = 36")


def test_redo_brings_back_what_undo_took_until_something_else_is_rated(bench):
    page = bench(sums(1))
    press(page, "1 2 3 u u y")
    assert shown_ratings(page) == ["1", "0", ""]
    expect(page.locator(".step.current .number")).to_have_text("3")
    press(page, "Control+Shift+Z")
    assert shown_ratings(page) == ["1", "0", "-1"]
    press(page, "u u 1 y")
    assert shown_ratings(page) == ["1", "1", ""]
    expect(page.get_by_role("button", name="Redo")).to_be_disabled()
