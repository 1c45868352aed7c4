"""A batch from a large pool, of which the model reads only a part."""

import math
from collections import Counter
from random import Random

import pytest

from annotation.domain.labeling.batch_settings import BatchPlan
from annotation.domain.learning import score_sources
from annotation.domain.loop import batch_selection, screening
from annotation.models import Job
from rewardmodel import Scorer
from rewardmodel.selection import contenders
from tests.rewardmodel.network.bases import save_base

WORDS = ["add", "halve", "seven", "so", "carry", "times", "check"]


@pytest.fixture
def model(world, tmp_path, monkeypatch):
    random = Random(0)

    def row(number, **more):
        steps = [" ".join(random.choices(WORDS, k=3)) for _ in range(random.randint(2, 6))]
        return {"problem": f"Problem {number}", "steps": steps, **more}

    world.load([row(f"rated {i}", ratings=[1, random.choice([1, -1])]) for i in range(20)])
    world.load([row(i // 4, correct=i % 3 == 0) for i in range(160)])
    world.load([{"problem": "Long", "steps": ["word " * 300], "correct": False}])
    monkeypatch.setattr(screening, "LARGE_POOL", 100)
    monkeypatch.setattr(screening, "CHUNK_CHARACTERS", 1000)
    monkeypatch.setattr(score_sources, "cpu_has_bf16", lambda: False)
    monkeypatch.setattr("annotation.domain.learning.training.require_allowed", lambda *_: None)
    world.train(base_model=save_base(tmp_path / "base"), preset="quick", epochs=20)
    return world.project.model_versions.get()


def picks(batch):
    return list(batch.tasks.order_by("rank").values_list("solution", "reason"))


@pytest.mark.parametrize(
    "plan", [{}, {"per_problem": 1}, {"strategy": "half-uniform"}, {"wrong_share": 1}], ids=str
)
def test_with_a_sure_bound_the_picks_are_those_of_scoring_everything(world, model, monkeypatch, plan):
    monkeypatch.setattr(contenders, "ENOUGH_STEPS", math.inf)
    plan = {"strategy": "convincing-wrong", "seed": 1} | plan
    batch = world.batch(10, **plan)
    assert model.scores.count() <= 11
    assert "could not be picked: 1." in batch.note
    screened = picks(batch)

    batch.slots.all().delete()
    batch.tasks.all().delete()
    world.run("score")
    assert picks(world.batch(10, **plan)) == screened


def test_after_screening_in_bf16_only_whole_and_exact_scores_are_stored(world, model, monkeypatch):
    monkeypatch.setattr(score_sources, "cpu_has_bf16", lambda: True)
    batch = world.batch(10, strategy="convincing-wrong")
    assert Counter(reason for _, reason in picks(batch)) == {"convincing-wrong": 8, "top-scoring": 2}
    assert "in bf16" in Job.objects.get(kind="batch").log
    stored = list(model.scores.select_related("solution__problem"))
    exact = Scorer(model.path).score(row.solution.for_scoring for row in stored)
    assert [row.step_scores for row in stored] == [pytest.approx(one.step_scores, abs=1e-5) for one in exact]


def test_a_second_batch_looks_again_and_a_preview_scores_all(world, model):
    first, second = (world.batch(10, strategy="convincing-wrong") for _ in range(2))
    assert (len(picks(first)), len(picks(second))) == (10, 10)
    assert model.scores.count() < 30
    batch_selection.start(world.researcher, BatchPlan(size=10), preview=True)
    world.run_queued()
    assert model.scores.count() == 160
