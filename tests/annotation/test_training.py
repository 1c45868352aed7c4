import pytest

from annotation.domain import batches, snapshots, training
from annotation.domain.errors import Conflict
from annotation.models import Job, ModelVersion, Snapshot
from rewardmodel.errors import Refusal
from rewardmodel.records import Split
from rewardmodel.settings import TrainingSettings
from tests.needs import shared_data
from tests.world import sums

QUICKLY = TrainingSettings("tiny", epochs=1)


def retrain(world, settings=QUICKLY):
    training.start_retrain(world.project, settings, batches.Plan(3), None)
    return world.run_queued()[0]


def test_only_train_problems_are_learned_and_test_problems_never_enter_a_snapshot(world):
    for i, split in enumerate(Split):
        world.load(sums(1, i, ratings=[1, -1]), split=split)
    world.load(sums(1, 5, ratings=[1]))
    assert [t.problem for t in world.training_data()] == ["What is 0 + 2 + 3?"]
    assert [t.problem for t in world.training_data(Split.VALIDATION)] == ["What is 1 + 2 + 3?"]
    assert Snapshot.objects.first().counts["left_out"] == {"unfinished": 1, "on test problems": 1}


def test_a_snapshot_stays_as_it_was_and_is_named_by_its_content(world):
    world.load(sums(1, ratings=[-1]))
    before = world.training_data()
    world.training_data()
    world.load(sums(1, 1, ratings=[-1]))
    world.training_data()
    first, same, later = Snapshot.objects.order_by("pk")
    assert first.sha256 == same.sha256 != later.sha256
    assert snapshots.read(first)[Split.TRAIN] == before


def test_every_rated_candidate_of_a_finished_phase_1_record_is_learned(world):
    world.load(shared_data("prm800k/phase1.jsonl"))
    learned = {
        (t.problem, *t.steps[: a.position], a.text) for t in world.training_data() for a in t.alternatives
    }
    assert len(learned) > 1500
    assert snapshots.left_out(world.project) == {"unfinished": 10}


def test_no_usable_labels_is_a_refusal_and_not_a_model(world):
    world.load(sums(2, ratings=[1]))
    page = world.client(world.researcher).post(world.url("models"), {"base_model": "tiny", "size": 5})
    assert "no usable labels" in page.text
    assert "2 unfinished" in page.text
    assert not world.project.jobs.filter(kind=Job.Kind.RETRAIN).exists()


def test_a_retrain_trains_scores_the_pool_and_opens_the_batch_that_its_model_picks(world):
    world.load(sums(2, ratings=[1, -1]) + sums(2, 2, ratings=[1, 1, 1]) + sums(6, 4, correct=False))
    result = retrain(world)
    model = world.project.promoted_model
    assert (model.pk, model.snapshot.counts["train"]) == (result["model"], 4)
    assert (model.path / "model.safetensors").is_file()
    batch = world.project.batches.get()
    assert (batch.selector, batch.strategy) == (model, "convincing-wrong")
    top = model.scores.filter(solution__annotations=None).order_by("-score")[:3]
    assert [task.solution_id for task in batch.tasks.order_by("rank")] == [score.solution_id for score in top]
    assert world.run(Job.Kind.SCORE)["scored"] == 0
    assert all(len(row["step_scores"]) == 3 for row in world.export("solutions"))


def test_an_empty_pool_still_gives_a_model_and_an_earlier_one_can_come_back(world):
    world.load(sums(2, ratings=[1, -1]))
    first, second = retrain(world), retrain(world)
    assert ("generation" in second, world.project.promoted_model_id) == (False, second["model"])
    world.client(world.researcher).post(world.url("promote", first["model"]))
    world.project.refresh_from_db()
    assert world.project.promoted_model_id == first["model"]


def test_a_second_attempt_does_not_train_or_pick_again(world):
    world.load(sums(2, ratings=[1, -1]) + sums(9, 2))
    result = retrain(world)
    world.project.jobs.filter(kind=Job.Kind.RETRAIN).update(state=Job.State.QUEUED)
    assert world.run_queued() == [result]
    assert (ModelVersion.objects.count(), world.project.batches.count()) == (1, 1)


def test_a_failed_training_leaves_the_promoted_model_and_no_folder(world, tmp_path):
    world.load(sums(2, ratings=[1, -1]))
    model = ModelVersion.objects.get(pk=retrain(world)["model"])
    folders = set(model.path.parent.iterdir())
    with pytest.raises(Refusal):
        retrain(world, TrainingSettings(str(tmp_path)))
    world.project.refresh_from_db()
    assert (world.project.promoted_model, set(model.path.parent.iterdir())) == (model, folders)


def test_pressing_retrain_twice_starts_one(world):
    world.load(sums(1, ratings=[-1]))
    training.start_retrain(world.project, QUICKLY, batches.Plan(1), None)
    with pytest.raises(Conflict):
        training.start_retrain(world.project, QUICKLY, batches.Plan(1), None)


@pytest.mark.parametrize("base", ["/tmp", "../models", "tests", "a/b/c"])
def test_the_page_takes_no_folder_as_a_base(world, base):
    page = world.client(world.researcher).post(world.url("models"), {"base_model": base, "size": 5})
    assert "Folders need the command" in page.text
