import pytest

from annotation.models import Job
from rewardmodel.core.errors import Refusal
from tests.chat import reply
from tests.world import problems, sums


@pytest.fixture
def task(world, chat):
    def task(prefill=False, **plan):
        world.load(problems(1, 9), split="test")
        world.sample(chat, n=1, prefill=prefill)
        world.load(sums(1))
        world.batch(fresh=True, **plan)
        chat.answer = lambda body: reply("$0 + 2 = 2$\nOther.\nA: 5", "Another.\nA: 6")
        api = world.api(world.labeler)
        lease = api.next().json()["lease"]
        return lambda action, **body: api.send(lease, action, body)

    return task


@pytest.mark.parametrize("prefill", [False, True])
def test_phase_2_gets_alternatives_to_the_first_error(world, chat, task, prefill):
    send = task(prefill)
    assert [send("candidates", path=[0]).json()["state"] for _ in range(2)] == ["coming", "coming"]
    assert len(world.run_queued()) == 1
    assert send("candidates", path=[0]).json() == {
        "state": "done",
        "candidates": ["$2 + 3 = 5$", "Other.", "Another."],
    }
    last = chat.requests[-1]["messages"][-1]
    assert (last["role"] == "assistant", last["content"].strip().endswith("$0 + 2 = 2$")) == (prefill, True)
    send("submit", steps=[{"ratings": [1]}, {"ratings": [-1, 1]}])
    assert [other.text for other in world.training_data()[0].alternatives] == ["Other."]


def test_phase_1_can_go_on_from_a_fresh_candidate(world, task):
    send = task(mode="phase-1")
    send("candidates", path=[0])
    world.run_queued()
    assert (
        send("submit", steps=[{"ratings": [1]}, {"ratings": [-1, 1, 0]}, {"ratings": [1]}]).status_code == 201
    )
    assert world.training_data()[0].steps == ("$0 + 2 = 2$", "Other.", "A: 5")


def test_candidates_that_came_too_late_need_no_rating(world, task):
    send = task(mode="phase-1")
    send("candidates", path=[0])
    world.run_queued()
    assert send("submit", ratings=[1, 1, 1]).status_code == 201
    assert len(world.export()[0]["label"]["steps"][1]["completions"]) == 1


def test_a_generator_that_fails_leaves_the_task_as_it_was(world, chat, task):
    send = task()
    chat.answer = lambda body: (404, {}, {})
    assert send("candidates", path=[3]).status_code == 400
    send("candidates", path=[])
    with pytest.raises(Refusal):
        world.run_queued()
    assert send("candidates", path=[]).json() == {"state": "failed", "candidates": ["$0 + 2 = 2$"]}
    assert (send("submit", ratings=[-1]).status_code, Job.objects.filter(kind="candidates").count()) == (
        201,
        1,
    )
