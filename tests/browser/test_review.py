import json

from playwright.sync_api import expect

from tests.pages import press, submit


def download(page, world, resolved):
    page.goto(world.url("export"))
    page.get_by_label("One resolved label").set_checked(resolved)
    with page.expect_download() as started:
        page.get_by_role("button", name="Download").click()
    records = map(json.loads, started.value.path().read_text().splitlines())
    return [record["label"]["steps"][0]["completions"][0]["rating"] for record in records]


def test_a_conflict_from_labeling_through_ruling_to_export(world, visit):
    world.load([{"problem": "What is 6*7?", "answer": "42", "steps": ["6*7=48"]}])
    world.batch(overlap=2)
    submit(visit(world.labeler, world.url("label")), "1 Enter")
    submit(visit(world.teammate, world.url("label")), "3 Enter")

    admin = visit(world.admin, world.url("home"))
    assert download(admin, world, resolved=True) == []
    admin.get_by_role("link", name="conflict", exact=True).click()
    admin.get_by_role("link", name="What is 6*7?").click()
    expect(admin.locator("tr.differs")).to_contain_text("Positive")
    expect(admin.locator("tr.differs")).to_contain_text("Negative")
    ruling = admin.url
    admin.get_by_role("button", name=f"Accept the label by {world.teammate}").click()
    expect(admin.get_by_text("Nothing waits here.")).to_be_visible()
    assert (download(admin, world, resolved=True), download(admin, world, resolved=False)) == ([-1], [1, -1])

    admin.goto(ruling)
    admin.get_by_role("link", name="Overrule").click()
    expect(admin.locator(".step.current")).to_be_focused()
    press(admin, "2 Enter")
    expect(admin.get_by_text("is saved")).to_be_visible()
    assert (download(admin, world, resolved=True), download(admin, world, resolved=False)) == (
        [0],
        [1, -1, 0],
    )
