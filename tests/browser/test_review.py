import json

import pytest
from playwright.sync_api import expect

from tests.pages import press, submit
from tests.world import sums

pytestmark = pytest.mark.slow


def download(page, world, resolved, empty=False):
    page.goto(world.url("export"))
    page.get_by_label("One resolved label").set_checked(resolved)
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
        if empty:
            page.get_by_role("link", name="Download the empty file").click()
    records = map(json.loads, started.value.path().read_text().splitlines())
    return [record["label"]["steps"][0]["completions"][0]["rating"] for record in records]


def test_a_conflict_from_labeling_through_ruling_to_export(world, visit):
    world.load([{"problem": "What is 6*7?", "answer": "42", "steps": ["6*7=48"]}])
    world.batch(overlap=2)
    submit(visit(world.labeler, world.url("label")), "1 Enter")
    submit(visit(world.teammate, world.url("label")), "3 Enter")

    admin = visit(world.admin, world.url("home"))
    assert download(admin, world, resolved=True, empty=True) == []
    admin.get_by_role("link", name="conflict", exact=True).click()
    admin.get_by_role("link", name="What is 6*7?").click()
    expect(admin.locator("tr.differs")).to_contain_text("Positive")
    expect(admin.locator("tr.differs")).to_contain_text("Negative")
    ruling = admin.url
    admin.get_by_role("button", name=f"Accept the label by {world.teammate}").click()
    expect(admin.get_by_text("Nothing waits here.")).to_be_visible()
    assert (download(admin, world, resolved=True), download(admin, world, resolved=False)) == ([-1], [1, -1])

    admin.goto(ruling)
    admin.get_by_role("button", name="Overrule").click()
    expect(admin.locator(".step.current")).to_be_focused()
    press(admin, "2 Enter")
    expect(admin.get_by_text("is saved")).to_be_visible()
    assert (download(admin, world, resolved=True), download(admin, world, resolved=False)) == (
        [0],
        [1, -1, 0],
    )


def test_the_note_on_a_ruling_goes_to_the_overrule_and_comes_back(world, visit):
    world.load(sums(1))
    world.batch(overlap=2)
    solution = world.label(world.labeler).solution
    page = visit(world.admin, world.url("ruling", solution.pk))
    note = page.get_by_label("Note on the ruling")
    note.fill("Step 1 is wrong")
    page.get_by_role("button", name="Overrule").click()
    expect(page.locator(".step.current")).to_be_focused()
    press(page, "3")

    # A label that comes in meanwhile must be looked at, but costs neither the note nor the ratings.
    world.label(world.teammate)
    press(page, "Enter")
    page.get_by_role("link", name="Reload and go on").click()
    expect(page.get_by_role("button", name="Accept")).to_have_count(2)
    expect(note).to_have_value("Step 1 is wrong")
    page.get_by_role("button", name="Overrule").click()
    expect(page.locator(".summary")).to_have_text("First error at step 1")
    press(page, "Enter")
    expect(page.get_by_text("is saved")).to_be_visible()
    assert solution.reviews.get().note == "Step 1 is wrong"
    page.goto(world.url("ruling", solution.pk))
    expect(note).to_have_value("")
