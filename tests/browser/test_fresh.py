from playwright.sync_api import expect

from tests.chat import reply
from tests.pages import press, shown_ratings, submit
from tests.world import problems, sums


def test_a_labeler_works_on_while_candidates_are_coming_and_shows_them_by_a_key(world, chat, visit):
    world.load(problems(1, 9), split="test")
    world.sample(chat, n=1)
    world.load(sums(1))
    world.batch(mode="phase-1", fresh=True)
    chat.answer = lambda body: reply("Fresh.\nA: 5")
    page = visit(world.labeler, world.url("label"))
    expect(page.locator(".fresh")).to_contain_text("for step 1 are coming")
    press(page, "1 3")
    press(page, "Escape")
    expect(page.locator(".fresh")).to_contain_text("for step 2 are coming")
    world.run_queued()
    expect(page.locator(".fresh")).to_contain_text("Fresh candidates for step 2: 1.", timeout=15_000)
    assert shown_ratings(page) == ["1", "-1"]
    with page.expect_navigation():
        press(page, "r")
    expect(page.locator(".step.current")).to_contain_text("Fresh.")
    assert shown_ratings(page) == ["1", "-1", ""]
    submit(page, "1 1 Enter")
    assert world.training_data()[0].steps == ("$0 + 2 = 2$", "Fresh.", "A: 5")
