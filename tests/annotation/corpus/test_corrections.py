from annotation.domain.loop import overview
from annotation.forms.core import SettingsForm
from rewardmodel.core.records import Kind
from tests.world import sums


def grades(world):
    return [solution.grade for solution in world.solutions()]


def samples(*answers, **more):
    return [
        {"problem": "p", "answer": "1", "steps": [f"Try {i}", f"A: {a}"], **more}
        for i, a in enumerate(answers)
    ]


def test_a_new_reference_answer_regrades_and_withdraws_what_is_no_longer_wrong(world):
    world.load(samples("2", "1", "3", score=1) + samples("4", correct=True))
    world.batch(3)
    world.client(world.admin).post(world.url("correct-grade", world.solutions()[0].pk), {"answer": "2"})
    world.run_queued()
    assert grades(world) == ["correct", "wrong", "wrong", "correct"]
    assert overview.open_tasks(world.project) == 2
    assert world.export("solutions")[0]["answer"] == "2"


def test_a_corrected_grade_holds_for_the_same_answer_and_for_an_orms_training(world):
    world.load(samples("one", "one", "2"))
    world.client(world.admin).post(world.url("correct-grade", world.solutions()[1].pk), {"grade": "correct"})
    assert grades(world) == ["correct", "correct", "wrong"]
    assert [outcome.correct for outcome in world.training_data(kind=Kind.ORM)] == [True, True, False]
    world.load(samples("3", "4", "one"))
    assert grades(world)[-1] == "correct"


def test_without_the_grader_a_project_brings_its_own_outcomes(world):
    world.load(sums(1))
    settings = {
        name: value
        for name, value in SettingsForm(instance=world.project).initial.items()
        if value is not False
    }
    del settings["grades_answers"]
    world.client(world.admin).post(world.url("settings"), settings)
    world.project.refresh_from_db()
    world.load(sums(1, 1))
    assert grades(world) == ["undecided", "undecided"]
    report = world.load([world.export("solutions")[0] | {"correct": False}])
    assert (report["solutions"], grades(world)) == (0, ["wrong", "undecided"])
    world.client(world.admin).post(world.url("settings"), settings | {"grades_answers": "on"})
    world.run_queued()
    assert grades(world) == ["wrong", "correct"]
