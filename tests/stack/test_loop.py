"""Round the loop in Chromium, against a live server and real workers."""

import json
import re
import statistics
import subprocess
import sys
from random import Random

import httpx2
import pytest
from playwright.sync_api import expect

from annotation.domain.corpus.splits import hash_split
from benchmarks.practice_model import minimal_pairs
from rewardmodel import Scorer
from rewardmodel.core.records import Split
from rewardmodel.core.validation import digest
from rewardmodel.evaluation.steps import auc
from rewardmodel.generators import practice
from tests.needs import ROOT, missing
from tests.pages import Visitor, submit
from tests.world import sums, write_rows


def test_import_label_retrain_receive_the_new_models_pick_and_export(stack, chromium):
    passwords = {
        role: stack.json("adduser", role, "--role", role)["password"]
        for role in ("labeler", "researcher", "admin")
    }
    stack.serve()
    visitors = [Visitor(chromium, stack.url) for _ in passwords]
    labeler, researcher, admin = (
        v.sign_in(*login) for v, login in zip(visitors, passwords.items(), strict=True)
    )

    # Roots, so that the worker's grader has to start a process of its own.
    rows = [
        row | {"answer": rf"\sqrt{{{int(row['answer']) ** 2 + i % 2}}}"} for i, row in enumerate(sums(12))
    ]
    admin.get_by_role("link", name="Import a file").click()
    admin.get_by_label("File").set_input_files(write_rows(stack.folder / "rows.jsonl", rows))
    admin.get_by_role("button", name="Preview").click()
    admin.get_by_label("Split", exact=True).select_option("train", timeout=90_000)
    expect(admin.locator(".step math").first).to_be_visible()
    admin.get_by_role("button", name="Import").click()
    admin.get_by_role("link", name="See what comes next").click(timeout=90_000)
    admin.get_by_role("link", name="Open a batch").click()
    admin.get_by_label("Solutions", exact=True).fill("2")
    admin.get_by_role("button", name="Open the batch").click()
    expect(admin.get_by_role("link", name="See batch 1")).to_be_visible(timeout=90_000)
    assert stack.json("status")["grades"] == {"correct": 6, "wrong": 6}

    labeler.get_by_role("link", name="Start labeling").click()
    expect(labeler.locator(".step math").first).to_be_visible()
    submit(labeler, "1 3 Enter")
    submit(labeler, "1 2 1 Enter")

    researcher.reload()
    researcher.get_by_role("link", name="Retrain", exact=True).click()
    researcher.get_by_label("Base model").fill("tiny")
    researcher.get_by_label("Size of the next batch").fill("1")
    researcher.get_by_label("Strategy").select_option("convincing-wrong")
    researcher.get_by_role("button", name="Retrain and open a batch").click()
    expect(researcher.locator(".log")).to_contain_text("holds 2 train", timeout=90_000)
    researcher.get_by_role("link", name="See batch 2").click(timeout=180_000)
    expect(researcher.get_by_text("Convincing wrong picks by model 1")).to_be_visible()

    solutions = map(
        json.loads, stack.run("export", "--project", "P", "--format", "solutions").stdout.splitlines()
    )
    labelled = stack.run("export", "--project", "P").stdout
    best = max(
        (s for s in solutions if not s["correct"] and s["problem"] not in labelled), key=lambda s: s["score"]
    )
    expect(labeler.locator(".problem")).to_contain_text(best["problem"], timeout=30_000)
    submit(labeler, "3 Enter")

    admin.get_by_role("link", name="Data", exact=True).click()
    admin.get_by_role("link", name="Export").click()
    with admin.expect_download() as download:
        admin.get_by_role("button", name="Download").click()
    records = [json.loads(line) for line in download.value.path().read_text().splitlines()]
    ratings = [[step["completions"][0]["rating"] for step in record["label"]["steps"]] for record in records]
    assert (ratings, [record["generation"] for record in records]) == ([[1, -1], [1, 0, 1], [-1]], [1, 1, 2])
    assert records[2]["question"]["pre_generated_verifier_score"] == best["score"]
    for visitor in visitors:
        visitor.leave()
    assert stack.stop() == 0
    assert (stack.folder / "serve.log").read_text().endswith("to stop.\n")


@pytest.mark.slow
@pytest.mark.one_stack
def test_installed_from_a_git_url_it_serves_its_pages_and_static_files(empty_stack):
    stack = empty_stack
    stack.install(f"git+{ROOT.as_uri()}")
    stack.serve()
    for path, text in {"/sign-in/": "Sign in", "/static/workbench/main.js": "import"}.items():
        assert text in httpx2.get(stack.url + path, trust_env=False).raise_for_status().text


@pytest.mark.slow
@pytest.mark.one_stack
def test_from_a_wheel_the_demo_trains_a_model_that_beats_chance_and_starts_again_as_it_was(stack, chromium):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", stack.folder, ROOT]
    if (done := subprocess.run(build, capture_output=True, text=True)).returncode:
        missing(f"needs to download the build backend: {done.stderr}")
    stack.install(*stack.folder.glob("*.whl"))
    sign_ins = dict(re.findall(r"^  (\w+) +([\w-]{19})$", stack.serve("--demo"), re.M))
    assert list(sign_ins) == ["labeler", "researcher", "admin"]
    visitor = Visitor(chromium, stack.url)
    page = visitor.sign_in("researcher", sign_ins["researcher"])
    page.get_by_role("link", name="Demo agents").click()
    page.get_by_role("link", name="Start labeling").click()
    expect(page.locator(".step.current .call")).to_contain_text("list_loans")
    page.goto("/projects/demo/")
    expect(page.get_by_text("This is practice data.")).to_be_visible()
    page.get_by_role("link", name="Start labeling").click()
    expect(page.locator(".step.current")).to_be_focused()
    submit(page, "3 Enter")
    visitor.leave()
    stack.eventually(lambda: stack.python("print(Job.objects.get(kind='retrain').state)") == "done\n", 900)
    status = stack.json("status", project="demo")
    assert (status["generation"], status["sources"]["human"], status["sources"]["simulated"] > 1000) == (
        2,
        1,
        True,
    )

    scorer = Scorer(stack.python("print(Project.objects.get(slug='demo').promoted_model.path)").strip())
    problems = practice.practice_problems(practice.DEMO_PROBLEMS, practice.DEMO_SAMPLES, seed=0)
    held_out = [item for item in problems if hash_split(digest(item.problem)) is Split.TEST]
    samples = [(item.problem, solution) for item in held_out for solution in item.solutions]
    scores = [result.score for result in scorer.score((problem, s.steps) for problem, s in samples)]
    sound = [solution.slip is None for _, solution in samples]
    assert 0.3 < statistics.mean(sound) < 0.7
    assert auc(sound, scores) > 0.75
    # Only one number differs within a pair, so the wording cannot give it away.
    right, changed = map(scorer.score, minimal_pairs(held_out, Random(0)))
    assert statistics.mean(a.score > b.score for a, b in zip(right, changed, strict=True)) > 0.8

    assert stack.stop() == 0
    assert sign_ins["admin"] in stack.serve("--demo")
    assert stack.json("status", project="demo") == status
