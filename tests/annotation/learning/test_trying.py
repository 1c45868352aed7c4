"""The Try page: a warm model, and sampling for a new problem."""

import json
import threading

import pytest
from django.db import connection

from annotation.domain.learning import warm_models
from rewardmodel import Refusal, Scorer
from tests.waiting import eventually
from tests.world import sums

TEXT = "First this.\nThen that."


@pytest.fixture
def model(world):
    world.load(sums(2, ratings=[1, 1, -1]))
    return world.train()


def try_it(world, model, completion=TEXT):
    solutions = [{"problem": "p", "completion": completion}]
    world.api(world.researcher).post("score", model=model.pk, solutions=solutions)
    return world.project.jobs.latest("pk")


def kept_warm(model):
    def run():
        warm_models.keep_warm(model)
        connection.close()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    eventually(lambda: warm_models.ready(model) or not thread.is_alive())
    return thread


def test_a_warm_model_answers_in_the_request_until_it_goes_unused(world, model, settings, monkeypatch):
    monkeypatch.setattr(warm_models, "warm_up", lambda model: None)
    settings.WARM_MODEL_GB = 1e-9
    assert not kept_warm(model).is_alive()
    assert try_it(world, model).state == "queued"
    [cold] = world.run_queued()

    settings.WARM_MODEL_GB = 1
    thread = kept_warm(model)
    job = try_it(world, model)
    assert (job.state, job.result) == ("done", json.loads(json.dumps(cold)))
    assert try_it(world, model, TEXT * 1000).state == "queued"
    world.configure(split_by="separator", separator="this")
    assert try_it(world, model).result["solutions"][0]["steps"] == ["First", ".\nThen that."]

    monkeypatch.setattr(warm_models, "IDLE_SECONDS", 0)
    thread.join()
    assert try_it(world, model).state == "queued"


def test_a_new_problem_gets_its_samples_ranked_and_adds_nothing(world, model, chat):
    client, form = world.client(world.researcher), {"model": model.pk, "problem": "New", "n": 4, "sample": ""}
    assert "has no generator yet" in client.post(world.url("try"), form).text
    world.sample(chat, n=1)
    before = len(world.solutions())
    texts = ["No answer", r"So \boxed{4}", "Add 2 and 3.\nThen 4 more.\n#### 9", None]
    choices = [
        {"message": {"content": text}, "finish_reason": "stop" if text else "length"} for text in texts
    ]
    chat.answer = lambda body: (200, {"choices": choices}, {})
    page = client.post(world.url("try"), form).url
    [result] = world.run_queued()

    scores = [r.score for r in Scorer(model.path).score(("New", text) for text in texts[:3])]
    expected = [*sorted(scores[1:], reverse=True), scores[0]]
    assert [row["score"] for row in result["solutions"]] == pytest.approx(expected, abs=1e-4)
    assert (result["truncated"], len(world.solutions())) == (1, before)
    assert "The steps of rank 3" in client.get(page).text
    assert 'value="4"' in client.get(world.url("try"), {"again": world.project.jobs.latest("pk").pk}).text

    choices[:] = choices[-1:]
    assert world.api(world.researcher).post("score", sample={"problem": "New", "n": 1}).status_code == 202
    with pytest.raises(Refusal, match="Every sample was cut off"):
        world.run_queued()
