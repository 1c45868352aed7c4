import pytest
from bs4 import BeautifulSoup

from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import split_moves
from annotation.domain.labeling import batches, gold, leasing, submitting
from annotation.models import Lease, Problem
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Split
from tests.world import sums


def test_a_move_is_shown_first_and_taken_back_with_its_tasks(world, state, logged):
    world.load(sums(3, correct=False, step_scores=[0.9] * 3))
    world.load(sums(1, 3), split="validation")
    world.batch(3, strategy="convincing-wrong")
    before, client = state(), world.client(world.admin)
    page = client.get(world.url("confirm-move"), {"to": "test", "q": "What"})
    assert page.context["outcome"] == split_moves.Outcome({"train": 3, "validation": 1}, 0, 0, 0, 3)
    assert state() == before

    client.post(BeautifulSoup(page.text, "html.parser").select_one("main form")["action"], {"to": "test"})
    assert state()["status"]["splits"] == {"test": 4}
    assert "Return 3 to train and 1 to validation" in client.get(world.url("moves")).text
    client.post(world.url("take-back-move", world.project.split_moves.get().pk))
    assert state() == before
    assert logged("split") == [
        "Moved problems to test: 3 from train, 1 from validation.",
        "Took back a move to test. Problems returned: 3 to train, 1 to validation.",
    ]


def test_a_move_is_final_once_a_model_has_trained_on_it(world):
    world.load(sums(2, ratings=[1, -1]), split="test")
    split_moves.move(world.project, Problem.objects.all(), Split.TRAIN, None)
    world.training_data()
    with pytest.raises(Conflict, match="has trained on 2"):
        split_moves.take_back(world.project.split_moves.get(), None)


def test_taking_back_a_move_leaves_a_later_one(world):
    world.load(sums(2))
    split_moves.move(world.project, Problem.objects.all(), Split.TEST, None)
    split_moves.move(world.project, Problem.objects.filter(answer="5"), Split.VALIDATION, None)
    assert split_moves.take_back(world.project.split_moves.earliest("pk"), None) == 1
    assert dict(Problem.objects.values_list("answer", "split")) == {"5": "validation", "6": "train"}


def test_a_batch_passes_to_someone_else_at_once_and_no_label_is_lost(world, logged):
    world.load(sums(1))
    batch = world.batch(assignees=[world.labeler.user.username])
    in_hand = world.take(world.labeler)
    assert isinstance(world.take(world.teammate), leasing.NoTask)
    world.client(world.researcher).post(world.url("assign-batch", 1), {"assignees": [world.teammate.pk]})
    assert world.label(world.teammate).counted
    assert submitting.submit(in_hand, {"ratings": [-1]}) == (True, False)
    assert logged("batch")[-1] == "Gave batch 1 to sums-teammate. It was for sums-labeler."
    assert world.api(world.researcher).post("batches/1/assignees", assignees=[]).status_code == 200
    assert not batch.assignees.exists()


def test_assignees_must_be_members_who_can_finish_an_open_batch(world):
    world.load(sums(1))
    batch = world.batch(overlap=2)
    world.label(world.labeler)
    for names, cause in ((["nobody"], "no member 'nobody'"), (["sums-labeler"], "could not finish 1")):
        with pytest.raises(Refusal, match=cause):
            batches.set_assignees(batch, names, None)
    batches.set_assignees(batch, ["sums-teammate"], None)
    batches.set_closed(batch, True)
    with pytest.raises(Conflict, match="closed"):
        batches.set_assignees(batch, [], None)


@pytest.mark.parametrize("someone_is_excluded", [False, True])
def test_a_closed_batchs_unlabelled_solutions_return_to_the_pool_for_good(world, someone_is_excluded):
    world.project.members.filter(pk=world.admin.pk).update(labels_excluded=someone_is_excluded)
    world.load(sums(4))
    batch, api = world.batch(overlap=2), world.api(world.researcher)
    labelled = world.label(world.labeler).solution
    leasing.skip(world.take(world.labeler))
    assert api.post("batches/1/return").status_code == 409
    api.post("batches/1/close")
    assert "Return them to the pool" in world.client(world.researcher).get(world.url("batch", 1)).text
    assert api.post("batches/1/return").json() == {"returned": 3}
    assert api.post("batches/1/return").status_code == 409
    assert set(batches.pool(world.project)) == set(world.solutions()) - {labelled}

    api.post("batches/1/reopen")
    assert [slot.task.solution for slot in batch.slots.filter(state="open")] == [labelled]
    assert world.batch().tasks.count() == 3
    assert not batches.pool(world.project).exists()
    assert isinstance(world.take(world.labeler), Lease)


def test_the_audit_log_has_batches_and_gold_once_each_and_by_whom(world, logged):
    [question] = world.make_gold(1, "hidden")
    gold.save(question.solution, [], "Because.", question.use)
    gold.save(question.solution, [0, 1], "Because.", question.use)
    world.load(sums(2))
    api, client = world.api(world.researcher), world.client(world.admin)
    api.post("batches", size=2, strategy="uniform")
    world.run_queued()
    for _ in range(2):
        api.post("batches/1/close")
        client.post(world.url("retire-gold", question.solution_id))
    api.post("batches/1/reopen")
    assert logged("batch") == [
        "Opened batch 1 for everyone. Picks: 2, uniform.",
        "Closed batch 1.",
        "Reopened batch 1.",
    ]
    assert {event.by for event in world.project.events.filter(kind="batch")} == {world.researcher.user}
    assert [line.split()[0] for line in logged("gold")] == ["Made", "Changed", "Retired"]
