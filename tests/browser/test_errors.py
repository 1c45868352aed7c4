"""Tags, corrected steps, the outline and a judge's suggestion, at the keyboard."""

import pytest
from playwright.sync_api import expect

from rewardmodel.generators import practice_agent
from tests.browser.test_display import faults
from tests.judges import SECOND, import_verdicts
from tests.pages import PHONE, press, shown_ratings, stored, submit
from tests.world import sums


def current(page):
    return page.locator(".step.current .number")


def test_a_key_tags_the_error_just_rated_and_all_of_it_survives_a_reload_and_a_correction(world, bench):
    page = bench(sums(1), mode="every-step")
    press(page, "4 3 4 6 u w")
    page.keyboard.type("0 + 2 = 2")
    press(page, "Enter")
    expect(current(page)).to_have_text("2")
    page.reload()
    # The second error is tagged and then rated again, which takes its tag away.
    submit(page, "3 5 k 1 1 Enter")
    label = stored()
    assert (label.tags, label.corrected_steps) == ([["arithmetic"], [], []], ["0 + 2 = 2", None, None])
    page.goto(f"/leases/{label.lease_id}/")
    page.get_by_role("button", name="logic").click()
    submit(page)
    assert (stored().tags[0], stored().corrected_steps[0]) == (["arithmetic", "logic"], "0 + 2 = 2")


def test_what_a_project_requires_is_asked_for_before_the_next_step(world, bench):
    world.configure(requires_tag=True, requires_corrected_step=True)
    page = bench(sums(1), mode="every-step")
    press(page, "3")
    expect(current(page)).to_have_text("1")
    press(page, "j 1 1 Enter")
    expect(page.locator(".summary")).to_have_text("Step 1 needs a tag")
    press(page, "5")
    expect(page.get_by_label("Step 1 as it should have been")).to_be_focused()
    page.get_by_role("button", name="Start from its text").click()
    page.keyboard.type("!")
    submit(page, "Enter Enter")
    assert (stored().tags[0], stored().corrected_steps[0]) == (["algebra"], "$0 + 2 = 2$!")


def test_the_outline_shows_the_ratings_and_leads_to_any_step(world, bench, visit):
    page = bench(
        [{"problem": "Count.", "steps": [f"Now {i}." for i in range(60)]}], mode="every-step", overlap=2
    )
    press(page, "1 2 3 t 4 5 Enter")
    expect(page.locator(".step").nth(44)).to_be_focused()
    press(page, "3")
    rated = page.locator(".outline button").evaluate_all("all => all.map(each => each.dataset.rating)")
    assert rated == shown_ratings(page) == ["1", "0", "-1", *[""] * 41, "-1", *[""] * 15]
    press(page, "t Enter")
    expect(current(page)).to_have_text("4")

    phone = visit(world.teammate, world.url("label"), **PHONE)
    phone.get_by_role("button", name="Outline").tap()
    phone.locator(".outline button").nth(29).tap()
    expect(phone.locator(".outline")).to_be_hidden()
    expect(phone.get_by_text("Now 29.").locator("visible=true")).to_be_in_viewport()


def test_a_suggestion_is_adopted_with_a_key_and_can_be_undone(world, visit):
    import_verdicts(world, {"a": [SECOND]})
    world.batch(strategy="uniform", suggest="judge:a", blind_share=0.05)
    page = visit(world.labeler, world.url("label"))
    expect(page.locator(".suggestion")).to_contain_text("A model suggests: error at step 2")
    assert shown_ratings(page) == ["", "", ""]
    press(page, "2 a")
    assert shown_ratings(page) == ["0", "-1", ""]
    press(page, "u")
    assert shown_ratings(page) == ["0", "", ""]
    submit(page, "a 4 Enter")
    assert (stored().first_error, stored().suggested, stored().tags) == (1, True, [[], ["arithmetic"]])


@pytest.mark.slow
@pytest.mark.one_stack
@pytest.mark.parametrize("context", [{}, {**PHONE, "color_scheme": "dark"}], ids=["wide-light", "phone-dark"])
def test_conversations_and_tags_have_no_serious_axe_finding_and_fit_the_screen(world, visit, context):
    row = next(practice_agent.traces()).conversation.record()
    world.load([row | {"messages": row["messages"] + row["messages"][1:] * 5}])
    world.batch(mode="every-step", overlap=2)
    steps = world.solutions()[0].step_count
    for member in (world.labeler, world.teammate):
        label = world.label(member, [-1] * steps, tags=[["wrong tool"]], corrected_steps=["Ask first."])
    page, found = visit(world.admin, world.url("dashboard"), **context), []
    for name, *args in (
        ["dashboard"],
        ["ruling", label.solution_id],
        ["overrule", label.solution_id, label.pk],
    ):
        page.goto(world.url(name, *args))
        found += faults(page)
    press(page, "3 4 o p t")
    expect(page.locator(".outline")).to_be_visible()
    assert found + faults(page) == []
