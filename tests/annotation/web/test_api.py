import pytest

from annotation.domain.loop import overview
from annotation.models import Annotation
from annotation.models.projects import maths_tags
from tests.world import sums


@pytest.fixture
def api(world):
    world.load(sums(2))
    world.batch()
    return world.api(world.labeler)


def test_the_same_task_comes_until_it_is_submitted(api):
    task = api.next().json()
    row = next(row for row in sums(2) if row["problem"] == task["problem"])
    assert task == {"lease": task["lease"], "mode": "phase-2", "tags": maths_tags(), **row}
    assert api.next().json() == task
    assert api.submit(task["lease"], [1, 0, -1]).status_code == 201
    assert api.next().json()["problem"] != task["problem"]


def test_a_repeat_is_stored_once_and_a_different_answer_is_a_conflict(world, api):
    lease = api.next().json()["lease"]
    responses = [api.submit(lease, ratings) for ratings in ([1, -1], [1, -1], [-1])]
    assert [response.status_code for response in responses] == [201, 200, 409]
    assert responses[1].json() == {"counted": True}
    assert "already submitted" in responses[2].json()["detail"]
    assert Annotation.objects.get().first_error == 1
    assert overview.status(world.project).open_tasks == 1


@pytest.mark.parametrize(
    "body",
    [{"ratings": [1]}, {"ratings": [-1, 1]}, {"ratings": "1"}, {}, [1], "{", "[" * 99_999],
    ids=range(7),
)
def test_a_bad_answer_is_refused_and_the_task_stays_in_hand(api, body):
    lease = api.next().json()["lease"]
    response = api.send(lease, "submit", body)
    assert (response.status_code, list(response.json())) == (400, ["detail"])
    assert not Annotation.objects.exists()
    assert api.next().json()["lease"] == lease


def test_nothing_free_is_204_with_retry_after_only_while_others_hold_tasks(world, api):
    api.submit(api.next().json()["lease"], [-1])
    teammate = world.api(world.teammate)
    held = teammate.next().json()["lease"]
    response = api.next()
    assert (response.status_code, int(response["Retry-After"]) > 0) == (204, True)
    teammate.submit(held, [-1])
    response = api.next()
    assert (response.status_code, "Retry-After" in response) == (204, False)


def test_a_late_submit_is_kept_but_not_counted_twice(world):
    world.load(sums(1))
    world.batch()
    first, second = world.api(world.labeler), world.api(world.teammate)
    left = first.next().json()["lease"]
    assert second.next().status_code == 204
    world.expire_leases()
    assert second.submit(second.next().json()["lease"], [1, -1]).json() == {"counted": True}
    late = first.submit(left, [-1])
    assert (late.status_code, late.json()) == (201, {"counted": False})
    assert len(world.export()) == 2
    assert [trajectory.ratings for trajectory in world.training_data()] == [(1, -1)]


def test_every_step_batches_take_ratings_after_an_error(world):
    world.load(sums(1))
    world.batch(mode="every-step")
    api = world.api(world.labeler)
    assert api.submit(api.next().json()["lease"], [1, -1, 1]).status_code == 201
    assert world.training_data()[0].ratings == (1, -1, 1)


def test_alternatives_come_from_solutions_that_share_the_prefix(world):
    world.load(
        [
            {"problem": "p", "steps": list(steps), "score": score}
            for steps, score in (("abc", 9), ("ax", 1), ("yz", 1))
        ]
    )
    world.batch(1, alternatives=True)
    api = world.api(world.labeler)
    task = api.next().json()
    assert (task["steps"], task["alternatives"]) == (["a", "b", "c"], [["y"], ["x"], []])
    api.send(task["lease"], "submit", {"steps": [{"ratings": [1]}, {"ratings": [-1, 1]}]})
    assert world.training_data()[0].alternatives == ((1, "x", 1),)


def test_a_phase_1_submit_makes_and_grades_the_solution_that_it_walked(world):
    world.load([{"problem": "6*7?", "answer": "42", "steps": ["Multiply.", f"A: {n}"]} for n in (48, 49)])
    assert world.batch(mode="phase-1").tasks.count() == 1
    api = world.api(world.labeler)
    task = api.next().json()
    assert sorted(task["paths"]) == [["Multiply.", "A: 48"], ["Multiply.", "A: 49"]]
    api.send(
        task["lease"], "submit", {"steps": [{"ratings": [1]}, {"ratings": [-1, -1], "written": "A: 42"}]}
    )
    world.run_queued()
    made = Annotation.objects.get().solution
    assert (made.steps, made.grade) == (["Multiply.", "A: 42"], "correct")


def test_skip_and_correct(api):
    skipped = api.next().json()["lease"]
    assert api.send(skipped, "skip").status_code == 204
    lease = api.next().json()["lease"]
    assert api.send(lease, "correct", {"ratings": [-1]}).status_code == 403
    api.submit(lease, [-1])
    assert [api.send(lease, "correct", {"ratings": [1, -1]}).status_code for _ in "12"] == [201, 200]
    assert api.next().status_code == 204


def test_a_paused_labeler_is_told_so(world, api):
    world.project.members.update(paused=True)
    response = api.next()
    assert (response.status_code, "paused" in response.json()["detail"]) == (403, True)
