"""Promoting, downloading and using models, a project's own and other people's."""

import io
import re
import zipfile

import pytest
from transformers import AutoModelForTokenClassification

from annotation.domain.labeling import batches
from annotation.domain.learning import registry
from annotation.domain.learning.external_models import ExternalModel
from rewardmodel import Scorer
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from tests.rewardmodel.network.bases import save_base
from tests.world import sums


@pytest.fixture
def model(world):
    world.load(sums(2, ratings=[1, -1]))
    return world.train()


def test_rolling_back_undoes_promotions_one_by_one_and_a_second_click_nothing(world, model):
    second, third = world.train(), world.train()
    api = world.api(world.researcher)
    assert api.post(f"models/{model.pk}/promote").json()["promoted"]
    assert api.post(f"models/{model.pk}/roll-back").json()["model"] == third.pk
    assert api.post(f"models/{model.pk}/roll-back").status_code == 409
    assert api.post(f"models/{third.pk}/roll-back").json()["model"] == second.pk
    assert api.post(f"models/{second.pk}/roll-back").status_code == 409
    assert [row["promoted"] for row in api.get("models").json()["results"]] == [False, True, False]


def test_a_download_unpacks_to_a_working_model(world, model, tmp_path):
    response = world.client(world.researcher).get(world.url("download-model", model.pk))
    zipfile.ZipFile(io.BytesIO(response.getvalue())).extractall(tmp_path)
    folder, pool = tmp_path / f"sums-model-{model.pk}", [("p", ["a", "b"])]
    assert Scorer(folder).score(pool) == Scorer(model.path).score(pool)
    assert (folder / "README.md").is_file()


def test_models_are_compared_by_what_differs(world, model):
    other = world.train(seed=7)
    page = world.client(world.researcher).get(world.url("compare-models"), {"model": [model.pk, other.pk]})
    assert ("Seed" in page.text, "Epochs" in page.text) == (True, False)


def test_scoring_over_the_api_is_a_job(world, model):
    api = world.api(world.researcher)
    started = api.post("score", solutions=[{"problem": "p", "completion": "one\ntwo"}])
    assert (started.status_code, started.json()["state"]) == (202, "queued")
    world.run_queued()
    [result] = api.client.get(started["Location"]).json()["result"]["solutions"]
    [expected] = Scorer(model.path).score([("p", ["one", "two"])])
    assert (result["ends"], result["step_scores"]) == ([3, 7], expected.step_scores)
    assert len(world.solutions()) == 2


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("score", {"solutions": [{"problem": "p"}]}, 400, "either `completion` or `steps`"),
        ("score", {"solutions": [{"problem": "p", "steps": ["a"]}] * 1001}, 400, "at most 1000"),
        ("score", {"model": "/tmp"}, 404, "no model"),
        ("score", {"model": 10**40}, 404, "no model"),
        ("models", {"epoch": 3}, 400, "`epoch` is not a known key"),
        ("models", {"self": 3}, 400, "`self` is not a known key"),
        ("models", {"base_model": "/tmp"}, 400, "Folders need the command"),
        ("evaluations", {"reduce": "sum"}, 400, "'product', 'min', 'mean' or 'last'"),
    ],
)
def test_a_bad_request_starts_no_job(world, route, body, status, message):
    world.load(sums(1, ratings=[-1]))
    registry.promote(world.project.model_versions.create())
    response = world.api(world.researcher).client.post(
        f"/api/v1/projects/sums/{route}/", body, "application/json"
    )
    assert (response.status_code, message in response.json()["detail"]) == (status, True)
    assert not world.project.jobs.filter(state="queued").exists()


def test_a_stored_or_pasted_solution_is_shown_shaded_by_its_scores(world, model):
    client, solution = world.client(world.researcher), world.solutions()[0]
    assert "Score it now" in client.get(world.url("solution", solution.pk)).text
    client.post(world.url("score", model.pk), {"solution": solution.pk})
    form = {"model": model.pk, "problem": solution.problem.text, "completion": "\n".join(solution.steps)}
    pasted = client.post(world.url("try"), form).url
    world.run_queued()
    expected = [f"{score:.3f}" for score in model.scores.get().step_scores]
    for url in (world.url("solution", solution.pk), pasted):
        assert re.findall(r"--score: ([\d.]+)", client.get(url).text) == expected


def add(world, folder, marker=r"\n"):
    return registry.find(
        world.project, world.run("add-model", **dict(ExternalModel.as_typed(folder, marker)))["model"]
    )


def test_someone_elses_prm_scores_selects_and_teaches(world, tmp_path):
    folder = save_base(tmp_path / "theirs", model_class=AutoModelForTokenClassification)
    world.load(sums(1, ratings=[1, 1, 1]) + sums(3, 1))
    with pytest.raises(Refusal, match="state its step marker"):
        add(world, folder, "")
    theirs = add(world, folder)
    assert (world.project.promoted_model, add(world, folder, "")) == (theirs, theirs)
    assert world.batch(2).selector == theirs

    teach = {"method": "teacher", "teacher": theirs.pk}
    assert [world.run("autolabel", **teach)["labelled"] for _ in range(2)] == [4, 0]
    assert (len(world.export()), len(world.export(source="model")), len(world.training_data())) == (1, 4, 1)
    assert batches.pool(world.project).count() == 1
    # An untrained teacher is under 0.8 at once. The person's label stands.
    assert [t.ratings for t in world.training_data(methods=["teacher"])] == [(1, 1, 1), (-1,), (-1,), (-1,)]
    assert [o.correct for o in world.training_data(kind=Kind.ORM, methods=["teacher"])] == [False] * 3


def test_only_the_operator_lets_a_models_code_run(world, tmp_path, settings):
    folder = save_base(
        tmp_path / "theirs", model_class=AutoModelForTokenClassification, auto_map={"Unused": "a.B"}
    )
    with pytest.raises(Refusal, match="operator allows it"):
        add(world, folder)
    assert not world.project.model_versions.exists()
    settings.TRUST_REMOTE_CODE = [folder]
    assert add(world, folder).step_marker == "\n"
