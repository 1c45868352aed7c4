"""Round the loop on a search agent's real traces: import, label, train, pick, export."""

import json

import pytest
from playwright.sync_api import expect

from tests.needs import shared_data
from tests.pages import press, submit
from tests.world import write_rows

pytestmark = pytest.mark.slow


def test_import_label_train_pick_and_export_conversations(world, visit, tmp_path):
    rows = [json.loads(line) for line in shared_data("agents/hotpotqa.jsonl").read_text().splitlines()]
    with_a_search = (row for row in rows if sum(m["role"] == "assistant" for m in row["messages"]) == 2)
    first, *others = list({row["query_index"]: row for row in with_a_search}.values())[:4]
    # One trace keeps the labels that it was published with.
    rows = [first, *({key: row[key] for key in row if key != "step_labels"} for row in others)]

    def start_job(page, button):
        page.get_by_role("button", name=button, exact=True).click()
        page.wait_for_load_state()
        world.run_queued()
        page.reload()

    admin = visit(world.admin, world.url("import"))
    admin.get_by_label("File").set_input_files(write_rows(tmp_path / "hotpotqa.jsonl", rows))
    start_job(admin, "Preview")
    admin.get_by_label("Split", exact=True).select_option("train")
    start_job(admin, "Import")
    admin.goto(world.url("new-batch"))
    admin.get_by_label("Solutions", exact=True).fill("1")
    start_job(admin, "Open the batch")

    labeler = visit(world.labeler, world.url("label"))
    expect(labeler.locator(".step")).to_have_count(2)
    expect(labeler.locator(".step.current .call")).to_contain_text("query_list")
    result, prompt = labeler.locator(".tool .said"), labeler.get_by_text("helpful and harmless").last
    expect(result).to_be_hidden()
    expect(prompt).to_be_hidden()
    press(labeler, "3 5 o p")
    expect(result).to_contain_text("contents", use_inner_text=True)
    expect(prompt).to_be_visible()
    submit(labeler, "1 Enter")

    admin.goto(world.url("train"))
    admin.get_by_label("Base model").fill("tiny")
    admin.get_by_text("More training settings", exact=True).click()
    admin.locator("[name=epochs]").fill("1")
    # A search's results pass the default limit, and such a trace would get no score.
    admin.locator("[name=max_tokens]").fill("4096")
    admin.get_by_label("Size of the next batch").fill("1")
    admin.get_by_label("Strategy").select_option("uncertainty")
    start_job(admin, "Retrain and open a batch")
    expect(admin.locator(".log")).to_contain_text("holds 2 train")
    expect(admin.locator("main")).to_contain_text("See batch 2")
    batch = world.project.batches.get(generation=2)
    picked = batch.tasks.get().solution
    assert len(batch.selector.scores.get(solution=picked).step_scores) == 2
    expect(labeler.locator(".problem")).to_contain_text(picked.problem.text, timeout=30_000)
    submit(labeler, "1 2 Enter")

    admin.goto(world.url("export"))
    admin.get_by_label("Format").select_option("messages")
    with admin.expect_download() as download:
        admin.get_by_role("button", name="Download").click()
    exported = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    assert [row["messages"] for row in exported] == [row["messages"] for row in rows]
    assert exported[0]["ratings"] == list(first["step_labels"].values())
    made_here = sorted((row["ratings"], row.get("tags")) for row in exported[1:] if "ratings" in row)
    assert made_here == [([-1, 1], [["wrong arguments"], []]), ([1, 0], None)]
