import pytest

from annotation.domain.corpus import annotations, verdicts
from annotation.domain.judging import comparison
from annotation.domain.labeling import suggestions
from annotation.domain.labeling.batch_settings import BatchPlan
from rewardmodel.core.errors import Refusal
from tests.judges import CLEAN, SECOND, add_judge, import_verdicts
from tests.world import World, sums


def suggested_batch(world, size=20, **plan):
    import_verdicts(world, {"a": [SECOND] * size})
    return world.batch(strategy="uniform", **{"suggest": "judge:a", "blind_share": 0.5, **plan})


def test_a_task_shows_no_verdict_unless_its_batch_asks(world):
    import_verdicts(world, {"a": [SECOND]})
    world.batch(model="judge:a")
    assert "suggestion" not in world.api(world.labeler).next().json()
    assert "suggest" not in world.client(world.labeler).get(world.url("label")).text.replace(
        "as a model suggests", ""
    )
    with pytest.raises(Refusal, match="phase 1"):
        BatchPlan(size=1, mode="phase-1", suggest="judges")


def test_labels_made_with_a_suggestion_say_so_and_measure_nothing(world, tmp_path):
    batch, api, shown = suggested_batch(world), world.api(world.labeler), []
    for _ in range(20):
        task = api.next().json()
        shown.append("suggestion" in task)
        assert task.get("suggestion", {"first_error": 1})["first_error"] == 1
        api.submit(task["lease"], SECOND if shown[-1] else CLEAN, total_time=1000 if shown[-1] else 3000)
    blind = shown.count(False)
    assert 4 < blind < 16
    assert [(arm["labels"], arm["seconds"], arm["agreement"]) for arm in suggestions.effect(batch)] == [
        (20 - blind, 1, 1),
        (blind, 3, 0),
    ]
    assert "With the suggestion" in world.client(world.admin).get(world.url("batch", 1)).text
    assert [record.get("made_with_suggestion", False) for record in world.export()] == shown
    assert len(world.export(without_suggested=True)) == blind
    assert comparison.compare(world.project)["judges"]["a"]["solutions"] == blind
    assert annotations.exclude_model_selected(annotations.settled(world.project)).count() == blind
    assert len(world.training_data()) == 20
    with_one = world.project.batches.get().tasks.filter(shows_suggestion=True).first()
    form = world.client(world.admin).get(world.url("edit-gold", with_one.solution_id)).context["form"]
    assert not form.initial["first_errors"]

    for format in ("prm800k", "native"):
        copy = World(tmp_path, f"Copy {format}")
        copy.load(world.export(format))
        assert verdicts.audit_labels(copy.project).count() == blind


def test_validation_picks_stay_blind(world):
    import_verdicts(world, {"a": [SECOND] * 5}, start=100, split="validation")
    batch = suggested_batch(world, 30, blind_share=0.05)
    assert (
        list(batch.tasks.filter(reason="validation").values_list("shows_suggestion", flat=True))
        == [False] * 3
    )


def test_a_gold_task_shows_a_suggestion_just_when_the_real_one_would(world, chat, critic):
    world.make_gold(8, "hidden")
    world.load(sums(8))
    add_judge(world, chat)
    world.batch(strategy="uniform", suggest="judge:critic", blind_share=0.5)
    pairs = []
    for _ in range(8):
        world.gold_is_next(world.labeler)
        stand_in = world.label(world.labeler).lease
        world.project.members.update(gold_countdown=5)
        real = world.label(world.labeler).lease
        assert (bool(stand_in.task.gold_id), bool(real.task.gold_id)) == (True, False)
        pairs.append((stand_in.task.shows_suggestion, real.task.shows_suggestion))
    assert set(pairs) == {(True, True), (False, False)}


def test_gold_with_no_verdict_never_comes_in_place_of_a_task_that_shows_one(world):
    world.make_gold(1, "hidden")
    batch = suggested_batch(world, 1, blind_share=0.05)
    world.gold_is_next(world.labeler)
    task = world.take(world.labeler).task
    assert (task.shows_suggestion, task.gold_id, "only as blind tasks: 1" in batch.note) == (True, None, True)
