"""A PRM on a server, wherever a local one goes."""

import json

import pytest
from django.core.management import call_command

from annotation.domain.learning import scoring
from annotation.models import Job
from rewardmodel import Refusal, Scorer
from rewardmodel.serving import remote
from tests.reward_servers import Vllm, served
from tests.world import sums


@pytest.fixture
def vllm(monkeypatch):
    monkeypatch.setattr(remote, "BACKOFF", 0)
    with Vllm() as server:
        yield server


@pytest.fixture
def command(world, capsys, monkeypatch):
    # The heartbeat's own connection cannot see the test's transaction, and would take the job for cancelled.
    monkeypatch.setattr("annotation.domain.runtime.job_runner.HEARTBEAT_SECONDS", 3600)

    def run(name, *arguments):
        capsys.readouterr()
        call_command(name, "--project", world.project.slug, "--json", *map(str, arguments))
        world.project.refresh_from_db()
        return json.loads(capsys.readouterr().out)

    return run


def rows(start, count):
    """Every fourth has a step that the stand-in for vLLM finds wrong."""
    return [
        {"problem": f"Problem {n}", "answer": "1", "steps": ["Hm.", "wrong" if n % 4 == 0 else "So", "A: 2"]}
        for n in range(start, start + count)
    ]


def test_vllm_scores_picks_teaches_and_is_evaluated(world, command, vllm, monkeypatch):
    monkeypatch.setenv("STEPMARK_MODEL_TOKEN", "key")
    world.load(rows(0, 8))
    world.load(
        [row | {"ratings": [1, -1] if "wrong" in row["steps"] else [1] * 3} for row in rows(8, 4)], "test"
    )
    there = ["--model", Vllm.MODEL, "--model-url", vllm.url]

    command("batch", "--size", 6, *there)
    model = world.project.model_versions.get()
    picked = [task.solution.steps[1] for task in world.project.batches.get().tasks.all()]
    assert (picked, world.project.promoted_model, vllm.keys) == (["So"] * 6, model, {"Bearer key"})
    assert command("evaluate", *there)["first_error"]["f1"] == 1
    assert command("score", *there) == {"model": model.pk, "scored": 0}
    command("autolabel", "--with", "teacher", *there)
    assert {
        tuple(row["label"]["steps"][1]["completions"][0].values()) for row in world.export(source="model")
    } >= {("wrong", -1, None)}
    assert f"served at {vllm.url}" in world.client(world.researcher).get(world.url("model", model.pk)).text


def test_scoring_goes_on_where_a_failing_server_stopped_it(world, command, vllm, monkeypatch):
    monkeypatch.setattr(scoring, "CHUNK", 2)
    monkeypatch.setattr(scoring, "SHARD", 4)
    world.load(rows(0, 10))
    # The probe, a chunk, a hiccup, two chunks, and then an outage.
    vllm.faults = [200, 200, 503, 200, 200, *[503] * 7]
    with pytest.raises(SystemExit, match="answered 503"):
        command("score", "--model-url", vllm.url)
    model = world.project.model_versions.get()
    assert model.scores.count() == 6

    vllm.rows = lambda rows: rows[1:]
    with pytest.raises(SystemExit, match="with 2 steps, where 3 were sent"):
        command("score", "--model", model.pk)
    vllm.rows, vllm.inputs = lambda rows: rows, []
    assert (command("score", "--model", model.pk)["scored"], len(vllm.inputs)) == (4, 4)


def test_a_server_that_is_no_prm_adds_no_model(world, command, vllm):
    vllm.rows = lambda rows: rows * 9
    for arguments, message in (
        (["--model-url", vllm.url], "step pooling"),
        (["--model-url", "here"], "address"),
    ):
        with pytest.raises(SystemExit, match=message):
            command("score", *arguments)
    assert not world.project.model_versions.exists()


def test_serve_models_scores_follow_its_weights_and_not_its_address(world, command):
    world.load(sums(2, ratings=[1, 1, -1]))
    local = world.train()
    command("score", "--model", local.pk)
    scorer = Scorer(local.path)
    with served(scorer) as url:
        first = command("score", "--model", "any", "--model-url", url)["model"]
    ours, theirs = (list(m.scores.order_by("solution")) for m in world.project.model_versions.order_by("pk"))
    assert [score.score for score in theirs] == pytest.approx([score.score for score in ours], abs=1e-4)

    world.load(sums(1, 5))
    with served(scorer) as moved:
        assert command("score", "--model", "other", "--model-url", moved) == {"model": first, "scored": 1}
    world.load(sums(1, 6))
    with served(scorer, port=int(moved.rpartition(":")[2]), fingerprint="two"):
        with pytest.raises(SystemExit, match=f"no longer serves model {first}"):
            command("score", "--model", first)
        assert command("score", "--model-url", moved) == {"model": first + 1, "scored": 4}


def test_a_page_may_call_only_a_server_that_the_operator_lists(world, vllm, settings, monkeypatch):
    client, form = world.client(world.researcher), {"name": Vllm.MODEL, "url": vllm.url}
    assert "not one of the available choices" in client.post(world.url("add-model"), form).text
    monkeypatch.setenv("STEPMARK_MODEL_TOKEN", "for servers that a command names")
    monkeypatch.setenv("ITS_KEY", "key")
    settings.SERVERS = [f"{vllm.url}/v1=ITS_KEY"]
    client.post(world.url("add-model"), form)
    assert world.project.jobs.get().lane == Job.Lane.SERVER
    [added] = world.run_queued()

    pasted = {"model": added["model"], "problem": "p", "completion": "So\nwrong"}
    assert "--score: 0.100" in client.post(world.url("try"), pasted, follow=True).text
    assert vllm.keys == {"Bearer key"}
    settings.SERVERS = []
    client.post(world.url("try"), pasted)
    with pytest.raises(Refusal, match="has not allowed"):
        world.run_queued()
