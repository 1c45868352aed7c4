import json

import pytest

from annotation.domain.jobs import job_queue
from annotation.domain.loop import studying
from annotation.domain.runtime import job_runner
from annotation.models import Job
from rewardmodel.studies import catalog
from rewardmodel.studies.material import Material
from tests.world import sums


def with_a_slip(rows):
    return rows + [row | {"steps": ["Oops.", "Oops.", "The answer is 0."], "ratings": [-1]} for row in rows]


@pytest.fixture
def world(world, monkeypatch, settings, tmp_path):
    monkeypatch.setattr(catalog, "QUICK", catalog.Scale(seeds=2, sizes=2, rates=(1.0,)))
    settings.HOME = tmp_path
    world.load(with_a_slip(sums(4, ratings=[1, 1, 1], subject="sums", step_scores=[0.9, 0.7, 0.9])))
    world.load(with_a_slip(sums(1, 10, subject="sums") + sums(1, 11, subject="chemistry")), split="test")
    return world


def test_a_study_from_the_page_is_shared_with_another_worker_and_shown(world, monkeypatch):
    client = world.client(world.researcher)
    client.post(world.url("studies"), {"name": "transfer", "quick": "on", "base_model": "tiny"})
    recruit, helped = studying.STUDY_SHARDS._recruit, []

    def help_at_once(attempt, job, parameters):
        recruit(attempt, job, parameters)
        if not helped:
            helped.append(None)
            helped.append(job_runner.execute(job_queue.claim(job.helpers.get(state=Job.State.QUEUED).pk)))

    monkeypatch.setattr(studying.STUDY_SHARDS, "_recruit", help_at_once)
    [result] = world.run_queued()
    assert helped[1] == {"shards": 1}
    assert "Chemistry, N = 2: PRM" in client.get(world.url("study", result["study"])).text
    files = {
        ending: client.get(world.url("study-file", result["study"], ending)).getvalue()
        for ending in ("svg", "json")
    }
    assert b"<svg" in files["svg"]
    assert json.loads(files["json"]) == world.api(world.researcher).get(f"studies/{result['study']}").json()


def test_a_projects_material_keeps_the_splits_apart_and_has_the_teachers_labels(world):
    job = world.start("study")
    material = Material.load(
        studying._material(job_queue.Attempt(job), studying.Experiment(name="supervision"))
    )
    assert not {item.problem for item in material.pool} & {item.problem for item in material.test}
    assert {(tuple(item.truth), tuple(item.taught)) for item in material.pool} == {
        ((1, 1, 1), (1, -1)),
        ((-1,), (1, -1)),
    }
    assert (len(material.pool), len(material.test), {item.family for item in material.foreign}) == (
        8,
        4,
        {"chemistry"},
    )


def test_a_study_is_refused_without_test_samples_or_with_a_folder_as_its_base(world, elsewhere):
    assert "test problems" in elsewhere.api(elsewhere.researcher).post("studies").json()["detail"]
    assert (
        "Folders need the command"
        in world.api(world.researcher).post("studies", base_model="/tmp").json()["detail"]
    )


def test_a_replay_has_the_held_out_labels_and_no_teacher(world):
    experiment = studying.Experiment(name="active-learning", pooling="mean")
    material = Material.load(studying._material(job_queue.Attempt(world.start("study")), experiment))
    assert sorted(item.truth for item in material.test if item.truth) == [[-1], [-1]]
    assert (material.settings.pooling, {item.taught for item in material.pool}) == ("mean", {None})


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"name": "transfer", "practice": True}, "only for the study of active learning"),
        ({"name": "active-learning"}, "for practice problems"),
    ],
)
def test_the_papers_setting_is_only_for_active_learning_on_practice_problems(world, body, message):
    answer = world.api(world.researcher).post("studies", practice_setting="rare-errors", **body)
    assert message in answer.json()["detail"]


def test_the_page_shows_label_efficiency_where_the_report_has_it(world):
    fits = {"solutions": {"ratio": 1.5, "interval": [1.2, 1.9]}, "steps": {"ratio": None, "interval": None}}
    released = {"title": "Active learning", "findings": ["A finding."], "efficiency": {"an arm": fits}}
    newer = released | {
        "measures": {"first_error_f1": "First-error F1"},
        "efficiency_by_split": {"test": {"first_error_f1": {"an arm": fits}}, "validation": {}},
    }
    pages = [
        world.client(world.researcher).get(world.url("study", study.pk)).text
        for report in (released, newer)
        for study in [world.project.studies.create(job=world.start("study"), report=report)]
    ]
    assert [("A finding." in page, "<strong>1.50</strong>" in page) for page in pages] == [
        (True, False),
        (True, True),
    ]
    assert pages[1].count("No fit") == 3
