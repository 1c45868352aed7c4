"""Real text in a real browser, and every page under axe-core."""

import json
import re
from html import unescape

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.core.files.base import ContentFile
from django.utils.html import strip_tags
from playwright.sync_api import expect

from annotation.domain.exchange import importing, previewing, releases
from annotation.domain.generation import autolabeling
from annotation.domain.jobs import job_queue
from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import evaluating, pasted_solutions
from annotation.domain.loop import batch_selection
from annotation.domain.people import team
from annotation.models import Job, Role
from annotation.typesetting import typeset
from rewardmodel.core.records import AutolabelMethod
from tests.judges import furnish_with_judges
from tests.mending import furnish_for_mending
from tests.pages import PHONE, cut_off, press, submit
from tests.world import sums

pytestmark = pytest.mark.slow


def test_maths_prices_and_markup(world, visit):
    steps = [
        r"Pens cost $3 and pads $4, so \(3+4=7\).",
        "$a<b$",
        r"$\frac{1}{$",
        r"$\text{<b>x</b>}$ <script>alert(1)</script> ![](http://127.0.0.1:9/x.png) <img src=x>",
    ]
    world.load([{"problem": "<i>p</i>", "answer": r"\frac{1}{2}", "steps": steps, "thinking": "Hmm"}])
    world.batch()
    page = visit(world.labeler, world.url("label"))
    shown = page.locator(".step .text")
    expect(shown.nth(0)).to_contain_text("Pens cost $3 and pads $4, so")
    assert [shown.nth(i).locator("math").count() for i in range(3)] == [1, 1, 0]
    expect(shown.nth(2)).to_contain_text(r"\frac{1}{")
    expect(page.locator(".text :is(b, i, img, script)")).to_have_count(0)
    expect(page.locator(".reference mfrac")).to_be_visible()
    expect(page.get_by_text("Hmm")).to_be_hidden()
    press(page, "s")
    expect(page.locator(".step .source:visible")).to_have_text(steps)


@pytest.mark.parametrize("context", [{}, PHONE], ids=["wide", "phone"])
def test_the_problem_and_the_current_step_stay_in_view_through_200_steps(world, visit, context):
    world.load([{"problem": "Count.", "steps": [f"Now ${i} + 1 = {i + 1}$." for i in range(200)]}])
    world.batch()
    page = visit(world.labeler, world.url("label"), **context)
    press(page, "1 " * 150)
    problem, step, bar = (
        page.locator(name).bounding_box() for name in (".problem", ".step.current", ".actions")
    )
    assert problem["y"] >= 0
    assert (problem["y"] + problem["height"] if context else 0) <= step["y"] <= bar["y"] - step["height"]
    expect(page.locator(".step.current .number")).to_have_text("151")
    submit(page, "3 Enter")


TERMS = [rf"\frac{{x^{{{i}}}}}{{{i} + y}}" for i in range(14)]
WIDE = [
    f"$${' = '.join(TERMS)}$$",
    f"So ${' - '.join(TERMS)}$ it is.",
    rf"$$2 \left( {' + '.join(TERMS)} \right)$$",
    rf"$$\text{{{'many words ' * 15}}} = 3$$",
    rf"\begin{{align*}} a &= {' + '.join(TERMS)} \\ &= 1 \end{{align*}}",
    rf"$$\sqrt{{{' + '.join(TERMS[:6])}}}$$",
]


@pytest.mark.parametrize("context", [{}, PHONE], ids=["wide", "phone"])
def test_a_wide_formula_is_broken_into_lines_with_nothing_lost(bench, context):
    page = bench([{"problem": " ".join(WIDE), "steps": WIDE, "thinking": WIDE[0]}], context)
    with page.expect_console_message():
        page.evaluate("document.addEventListener('toggle', () => console.log('open'), true)")
        page.get_by_text("The model's thinking").click()
    assert cut_off(page) == []
    shown = page.locator(".step .text").all_text_contents()
    assert shown == [unescape(strip_tags(typeset(step))) for step in WIDE]
    # In a window with room for them, they are whole again.
    page.set_viewport_size({"width": 1600, "height": 700})
    expect(page.locator(".step").last.locator(".formula-lines")).to_have_count(0)
    assert cut_off(page) == []


def test_formulas_are_fitted_to_a_task_that_comes_without_a_page_load(bench):
    steps = [f"$$x = {' + '.join(TERMS[:count])}$$" for count in range(5, 14)]
    page = bench([{"problem": problem, "steps": steps} for problem in "pq"])
    assert cut_off(page) == []
    submit(page, "3 Enter")
    assert cut_off(page) == []


def test_on_a_phone_a_wide_table_becomes_a_list_with_each_cell_named(world, visit):
    world.load(sums(1))
    page = visit(world.admin, world.url("solutions"), **PHONE)
    assert cut_off(page) == []
    expect(page.locator(".stacked td[data-title=Split]")).to_have_text(re.compile("train", re.I))
    page.set_viewport_size({"width": 1366, "height": 700})
    expect(page.locator(".stacked")).to_have_count(0)


def test_the_apis_browser_loads_nothing_from_elsewhere(world, visit):
    page = visit(world.labeler, "/api/v1/docs/")
    page.get_by_text("Take a task").click()
    expect(page.get_by_text("Needs the labeler role.")).to_be_visible()


def every_page(world, chat):
    world.load(sums(4, step_scores=[0.99, 0.5, 0.2], level=1) + sums(1, 9, ratings=[1, -1]))
    [question] = world.make_gold(1, "hidden")
    world.configure(allow_first_error_jump=True)
    world.batch(overlap=2)
    world.label(world.labeler, [1, -1])
    disputed = world.label(
        world.labeler, steps=[{"ratings": [1], "flags": [0], "note": "n"}, {"ratings": [-1]}]
    )
    own = world.label(world.admin, [-1])
    judge, trial = furnish_with_judges(world, chat)
    model, other = world.train(), world.train(kind="orm")
    for split, start in (("validation", 20), ("test", 30)):
        rows = sums(2, start, ratings=[1, -1], subject="a") + sums(
            2, start + 2, ratings=[1, 1, 1], subject="b"
        )
        world.load(
            rows + [row | {"steps": ["The answer is 0."], "ratings": None} for row in rows], split=split
        )
    evaluating.start(world.admin, model, other, "")
    pasted = pasted_solutions.start_pasted(world.admin, model, [{"problem": "p", "completion": "$a$\nb"}])
    world.load(sums(3, 40))
    previewed = batch_selection.start(world.admin, BatchPlan(size=2), preview=True)
    autolabeling.start(world.admin, autolabeling.AutolabelSettings(method=AutolabelMethod.ARITHMETIC))
    rows = ContentFile(json.dumps([*sums(1, ratings=[1, -1]), {"id": 1}]), "rows.json")
    checked = importing.start_upload(previewing.PREVIEW_IMPORT, world.admin, rows, importing.Options())
    releases.start(world.admin, "v1", releases.Options())
    evaluation = world.run_queued()[0]["evaluation"]
    mending = furnish_for_mending(world)
    running = world.start("retrain", Job.Lane.MODEL)
    job_queue.Attempt(running).log("Started.")
    plain = "home label my-work instructions edit-instructions import export batches new-batch"
    plain += " models jobs dashboard problems solutions labels review gold team settings train add-model try"
    plain += " sample loop machines releases studies audit judges new-judge accept-verdicts"
    plain += " project-storage delete-project kind webhooks hours"
    with_an_id = {
        "tutorial": 1,
        "judge": judge.pk,
        "rubric-trial": trial.pk,
        "batch": 1,
        "import-preview": checked.pk,
        "release": "v1",
        "job": running.pk,
        "solution": disputed.solution_id,
        "ruling": own.solution_id,
        "edit-gold": question.solution_id,
        "model": model.pk,
        "evaluation": evaluation,
        "member": world.labeler.pk,
        "erase-member": world.labeler.pk,
        "delete-model": other.pk,
    }
    return [
        *(world.url(name) for name in plain.split()),
        *(world.url(name, id_) for name, id_ in with_an_id.items()),
        *mending,
        world.url("job", pasted.pk),
        world.url("job", previewed.pk),
        f"{world.url('compare-models')}?model={model.pk}&model={other.pk}",
        world.url("overrule", own.solution_id, 0),
        *("/projects/", "/new-project/", "/password/", "/sign-in/", "/nowhere/", f"/leases/{own.lease_id}/"),
        "/tokens/",
        f"/join/{team.invite(world.admin, Role.LABELER)}/",
    ]


def faults(page):
    found = Axe().run(page).response["violations"]
    serious = [
        (page.url, v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")
    ]
    too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    sideways = [(page.url, "scrolls sideways")] if too_wide else []
    return serious + sideways + [(page.url, "cut off", start) for start in cut_off(page)]


@pytest.mark.parametrize("context", [{}, {**PHONE, "color_scheme": "dark"}], ids=["wide-light", "phone-dark"])
def test_no_page_has_a_serious_axe_finding_or_scrolls_sideways(world, visit, chat, context):
    urls = every_page(world, chat)
    page = visit(world.admin, "/", **context)
    found = []
    for url in urls:
        assert page.goto(url).status == (404 if url == "/nowhere/" else 200)
        found += faults(page)
    page.goto(world.url("tutorial", 2))
    for keys in ("2 f n", "Escape 3", "?", "Escape g"):
        press(page, keys)
        found += faults(page)
    submit(page, "Escape Enter")
    found += faults(page)

    world.project.slots.update(state="closed")
    world.load([{"problem": "p", "steps": ["a", step]} for step in "bc"])
    world.batch(mode="phase-1", strategy="uniform")
    world.configure(gold_percent=0)
    page = visit(world.teammate, world.url("home"), **context)
    found += faults(page)
    page.goto(world.url("label"))
    press(page, "1 3 3")
    assert found + faults(page) == []
