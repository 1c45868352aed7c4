"""Each mode by keyboard alone, then by mouse and touch."""

import pytest
from playwright.sync_api import expect

from annotation.models import Annotation
from tests.pages import PHONE, press, set_visibility, shown_ratings, stored, submit
from tests.world import sums

SEVEN = [{"problem": "Count.", "steps": [f"Step number {i}" for i in range(1, 8)]}]
BRANCHES = [
    {"problem": "p", "steps": steps} for steps in (["Start", "Left", "End"], ["Start", "Right", "Stop"])
]


def test_a_first_error_at_step_five_takes_six_keys_and_the_next_task_needs_no_page_load(bench):
    page = bench([*SEVEN, {**SEVEN[0], "problem": "Count again."}])
    page.evaluate("window.samePage = true")
    submit(page, "1 1 2 1 3 Enter")
    assert stored().label.ratings() == [1, 1, 0, 1, -1]
    assert stored().seconds > 0
    submit(page, "1 1 1 1 1 1 1 Enter")
    assert stored().finish_reason == "solution"
    expect(page.get_by_role("heading", name="nothing to label")).to_be_visible()
    assert page.evaluate("window.samePage")


def test_moving_undoing_flagging_notes_and_help(bench):
    page = bench(SEVEN)
    press(page, "1 1 3 u u 2 Enter")
    assert shown_ratings(page)[:3] == ["1", "0", ""]
    expect(page.locator(".summary")).to_have_text("Step 3 needs a rating first")
    press(page, "f n")
    page.keyboard.type("cannot check 123")
    press(page, "Enter j 1 3 ArrowUp k k 1 ?")
    expect(page.get_by_role("dialog")).to_contain_text("Undo")
    press(page, "2 Escape m")
    page.keyboard.type("odd one")
    submit(page, "Escape Enter")
    assert stored().label.ratings() == [1, 1, None, 1, -1]
    assert (stored().flagged, stored().notes, stored().comment) == (
        True,
        {"2": "cannot check 123"},
        "odd one",
    )


def test_an_earlier_error_drops_the_later_ratings(bench):
    submit(bench(SEVEN), "1 1 1 3 k k 3 Enter")
    assert stored().label.ratings() == [1, -1]


@pytest.mark.parametrize("allowed", [True, False])
def test_first_error_here(world, bench, allowed):
    world.configure(allow_first_error_jump=allowed)
    page = bench(SEVEN)
    press(page, "2 j j e")
    assert shown_ratings(page)[:4] == (["0", "1", "1", "-1"] if allowed else ["0", "", "", ""])


def test_alternatives_follow_the_first_error(bench):
    page = bench([BRANCHES[0] | {"score": 1}, BRANCHES[1] | {"score": 0}], size=1, alternatives=True)
    expect(page.locator(".text", has_text="Right")).to_be_hidden()
    press(page, "1 3")
    expect(page.locator(".step.current")).to_contain_text("Right")
    submit(page, "1 Enter")
    assert [(c.text, c.rating) for c in stored().label.steps[1].completions] == [("Left", -1), ("Right", 1)]


@pytest.mark.parametrize(("mode", "notes"), [("phase-2", {"1.1": "here"}), ("phase-1", {"1": "here"})])
def test_a_note_stays_on_the_candidate_that_it_was_typed_on(bench, mode, notes):
    rows = [BRANCHES[0] | {"score": 1}, BRANCHES[1] | {"score": 0}]
    page = bench(rows, size=1, mode=mode, alternatives=mode == "phase-2")
    press(page, "1 3 n")
    page.keyboard.type("here")
    page.reload()
    expect(page.locator(".step.current .note")).to_have_value("here")
    expect(page.locator(".note:visible")).to_have_count(1)
    submit(page, "1 1 Enter")
    assert stored().notes == notes


def test_every_step_goes_on_after_an_error(bench):
    submit(bench(sums(1), mode="every-step"), "3 Enter 1 2 Enter")
    assert stored().label.ratings() == [-1, 1, 0]


def test_phase_1_goes_on_from_the_chosen_candidate(bench):
    page = bench(BRANCHES, mode="phase-1")
    press(page, "1 1 1 3")
    # Out of the box for writing, back to the second candidate, and on from there instead.
    submit(page, "Escape k c 1 Enter")
    steps = stored().label.steps
    assert (steps[1].chosen_completion, stored().label.ratings()) == (1, [1, 1, 1])
    assert stored().solution.steps in [row["steps"] for row in BRANCHES]
    assert stored().solution.steps[1] == steps[1].completions[1].text


def test_phase_1_lets_the_labeler_write_the_step_with_a_preview(bench):
    page = bench(BRANCHES, mode="phase-1")
    press(page, "2 3 3")
    page.keyboard.type(r"So $\frac{1}{3}$")
    expect(page.locator(".preview mfrac")).to_be_visible()
    page.reload()
    expect(page.locator(".preview mfrac")).to_be_visible()
    press(page, "w Enter")
    page.keyboard.type("A: 3")
    submit(page, "Enter Enter Enter")
    assert (stored().solution.steps, stored().finish_reason) == (
        ["Start", r"So $\frac{1}{3}$", "A: 3"],
        "solution",
    )


@pytest.mark.parametrize(("key", "reason"), [("g", "give_up"), ("b", "bad_problem")])
def test_stopping_takes_a_reason(bench, key, reason):
    page = bench(SEVEN)
    press(page, f"1 {key} Enter")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.type("because 1")
    submit(page)
    assert (stored().finish_reason, stored().comment, stored().label.ratings()) == (reason, "because 1", [1])


def test_skip_and_a_waiting_page_that_picks_up_new_work(world, bench):
    page = bench(sums(1))
    submit(page, "x")
    expect(page.get_by_text("Skipped.", exact=True)).to_be_visible()
    world.load(SEVEN)
    world.batch()
    expect(page.locator(".step")).to_have_count(7, timeout=15_000)
    assert not Annotation.objects.exists()


@pytest.mark.parametrize("touch", [False, True])
def test_by_mouse_and_by_touch_at_phone_width(bench, touch):
    page = bench(sums(1), PHONE if touch else {})
    for step, name in ((0, "Positive"), (1, "Neutral"), (1, "Flag"), (2, "Negative")):
        card = page.locator(".step").nth(step)
        if name == "Flag" and not touch:
            card.hover()
        getattr(card.get_by_role("button", name=name), "tap" if touch else "click")()
    getattr(page.get_by_role("button", name="Submit"), "tap" if touch else "click")()
    expect(page.get_by_role("link", name="Correct it")).to_be_visible()
    assert (stored().label.ratings(), stored().flagged) == ([1, 0, -1], True)


def test_a_recent_task_can_be_corrected(bench):
    page = bench(sums(1))
    submit(page, "1 3 Enter")
    page.get_by_role("link", name="Correct it").click()
    expect(page.locator(".summary")).to_have_text("First error at step 2")
    press(page, "1 1 Enter")
    expect(page.get_by_text("Your correction is saved.")).to_be_visible()
    assert (stored().label.ratings(), Annotation.objects.count()) == ([1, 1, 1], 2)


def test_time_away_from_the_tab_is_not_time_on_task(bench):
    page = bench(sums(1))
    page.clock.install()
    page.reload()
    page.clock.fast_forward("01:00")
    set_visibility(page, "hidden")
    page.clock.fast_forward("01:00:00")
    set_visibility(page, "visible")
    submit(page, "3 Enter")
    assert 60 <= stored().seconds < 3600


def test_time_on_task_stops_after_five_idle_minutes_and_goes_on_at_a_key(bench):
    page = bench(sums(1))
    page.clock.install()
    page.reload()
    page.clock.fast_forward("01:00:00")
    press(page, "1")
    page.clock.fast_forward("04:00")
    submit(page, "3 Enter")
    assert 9 * 60 <= stored().seconds < 14 * 60


def test_the_tutorial_by_keyboard(world, visit):
    page = visit(world.labeler, world.url("tutorial", 1))
    for number, keys in enumerate(("1 1 1", "1 3", "2 1 1", "1 3"), start=1):
        expect(page.get_by_role("heading", name=f"task {number} of 4")).to_be_visible()
        expect(page.locator(".step.current")).to_be_focused()
        submit(page, f"{keys} Enter")
        expect(page.get_by_text("Right.", exact=True)).to_be_visible()
        expect(page.locator("a.primary")).to_be_focused()
        press(page, "Enter")
    page.wait_for_url("**/label/")
