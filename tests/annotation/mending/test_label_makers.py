import pytest

from annotation.domain.learning import training
from annotation.models import Annotation
from tests.world import sums


def made_by(world):
    return list(
        Annotation.objects.of(world.project).order_by("pk").values_list("source", "method", "model_name")
    )


@pytest.mark.parametrize(("old", "new"), [("human", "judge"), ("judge", "human"), ("simulated", "rollouts")])
def test_the_project_is_then_as_if_the_import_had_said_so(world, elsewhere, logged, old, new):
    rows = sums(2, ratings=[1, -1], labeler="critic") + sums(1, 2, ratings=[-1])
    report = world.load(rows, labels_by=old)
    elsewhere.load(rows, labels_by=new)
    world.client(world.admin).post(world.url("imported", report["import"]), {"labels_by": new})
    assert world.run_queued()[0]["labels"] == 3
    assert made_by(world) == made_by(elsewhere)
    assert {j.name for j in world.project.judges.all()} == {j.name for j in elsewhere.project.judges.all()}
    assert [r["labeler"] for r in world.export(source="all")] == [
        r["labeler"] for r in elsewhere.export(source="all")
    ]
    assert logged("import")[-1].endswith(": 3.")
    assert world.load(rows, labels_by=new)["annotations"] == 0


def test_an_import_with_several_kinds_must_be_told_which_and_no_change_says_so(world, elsewhere):
    elsewhere.load(sums(1, ratings=[-1]))
    elsewhere.load(sums(1, 1, ratings=[-1]), labels_by="teacher")
    route, api = (
        f"imports/{world.load(elsewhere.export('native'))['import']}/labels-by",
        world.api(world.admin),
    )
    assert "Say which" in api.post(route, labels_by="simulated").json()["detail"]
    api.post(route, labels_by="simulated", only="human")
    again = api.post(route, labels_by="simulated", only="human").json()
    world.run_queued()
    assert made_by(world) == [("simulated", "", ""), ("model", "teacher", "")]
    assert "no labels" in api.get(f"jobs/{again['job']}").json()["idle_reason"]


def test_labels_that_turn_out_to_be_peoples_are_new_to_the_model(world):
    world.load(sums(2, ratings=[1, -1]))
    report = world.load(sums(3, 2, ratings=[-1]), labels_by="judge")
    world.train()
    assert training.new_labels(world.project).count() == 0
    world.run("change-label-maker", origin=report["import"], change={"labels_by": "human"})
    assert training.new_labels(world.project).count() == 3
