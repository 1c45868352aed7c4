"""What the pages show, and what they cost."""

import re
from datetime import timedelta

import pytest
from django.contrib.staticfiles import finders
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from annotation.domain.labeling import statistics
from annotation.domain.loop import overview
from annotation.models import Lease
from tests.needs import ROOT
from tests.world import sums


def test_the_home_page_follows_the_loop(world):
    def step():
        return overview.status(world.project).next_step

    assert step() == "import"
    world.load(sums(2))
    assert step() == "batch"
    world.batch(1)
    assert step() == "label"
    world.label(world.labeler)
    assert step() == "retrain"
    assert "Retrain with 1 new label," in world.client(world.researcher).get(world.url("home")).text


def test_the_labeling_page_takes_the_same_queries_however_large_the_project(world):
    client = world.client(world.labeler)

    def queries():
        with CaptureQueriesContext(connection) as taking:
            page = client.get(world.url("label"))
        url = re.search(r'data-submit-url="([^"]+)"', page.text)[1]
        with CaptureQueriesContext(connection) as submitting:
            assert (
                client.post(url, {"answer": '{"ratings": [-1]}'}, headers={"HX-Request": "true"}).status_code
                == 200
            )
        world.label(world.labeler)
        return len(taking), len(submitting)

    world.load(sums(3, score=1))
    world.batch()
    small = queries()
    world.load(sums(600, 10, score=1) + sums(300, 1000, ratings=[-1]))
    for _ in range(3):
        world.batch(200, overlap=2)
    for _ in range(20):
        world.label(world.teammate)
    assert queries() == small
    assert max(small) < 40


def test_the_labeling_page_loads_under_150_kb_of_script_and_style(world):
    page = world.client(world.labeler).get(world.url("label")).text
    linked = {finders.find(name) for name in re.findall(r'"/static/([^"]+\.(?:js|css))"', page)}
    files = {ROOT / path for path in linked} | set((ROOT / "static").rglob("*.js"))
    assert len(linked) == 4
    assert sum(file.stat().st_size for file in files) < 150_000


@pytest.mark.parametrize(
    "name", ["solutions", "problems", "labels", "dashboard", "review", "batches", "team", "gold"]
)
def test_lists_take_no_query_for_each_row(world, name):
    def queries(start, n):
        world.load(sums(n, start, score=1))
        world.make_gold(n, "screening", start=start + 500)
        world.batch(overlap=2)
        for _ in range(n):
            world.label(world.labeler)
            world.label(world.teammate, [-1])
        client = world.client(world.admin)
        with CaptureQueriesContext(connection) as captured:
            assert client.get(world.url(name)).status_code == 200
        return len(captured)

    assert queries(0, 2) == queries(10, 6)


def test_search_finds_steps_with_backslashes_and_other_alphabets(world):
    world.load([{"problem": "p", "steps": [text]} for text in (r"\frac{1}{2}", "Ответ", "100%", "other")])
    client = world.client(world.researcher)
    for text, solution in zip((r"\frac{1", "Ответ", "%"), world.solutions(), strict=False):
        assert list(client.get(world.url("solutions"), {"q": text}).context["page"]) == [solution]


def test_pages_keep_the_filter(world):
    world.load(sums(60))
    page = world.client(world.researcher).get(world.url("solutions"), {"split": "train", "page": 2})
    assert len(page.context["page"]) == 10
    assert "?split=train&amp;page=1" in page.text


def test_the_dashboards_figures(world):
    world.load(sums(6) + sums(1, 9, ratings=[-1]))
    world.batch()
    world.label(world.labeler, [1, 0, -1], total_time=9000)
    world.label(world.labeler, [-1], total_time=3000)
    Lease.objects.update(created_at=timezone.now() - timedelta(hours=1))
    page = world.client(world.researcher).get(world.url("dashboard")).context
    assert page["mix"] == {"positive": 1, "neutral": 1, "negative": 2}
    assert (page["by_generation"], sum(page["by_day"].values())) == ({1: 2}, 2)
    assert dict(page["team"])[world.labeler].seconds_a_step == 3
    left = statistics.completion(world.project)
    assert (left.filled, left.open, left.work_left) == (2, 4, timedelta(seconds=24))
    assert left.time_left / timedelta(hours=1) == pytest.approx(2, abs=0.1)


def test_the_tutorial_gives_feedback_and_stores_no_label(world):
    client = world.client(world.labeler)
    missed = client.post(world.url("tutorial", 4), {"answer": '{"ratings": [1, 1, 1]}'}).text
    assert ("Not quite" in missed, "perimeter" in missed) == (True, True)
    assert "Right." in client.post(world.url("tutorial", 4), {"answer": '{"ratings": [1, -1]}'}).text
    assert (world.project.members.get(took_tutorial=True), world.export()) == (world.labeler, [])
