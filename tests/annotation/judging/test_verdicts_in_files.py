"""Judges' verdicts through exports, releases and imports, and what is said of them."""

import json
import re
from zipfile import ZipFile

import pytest

from annotation.domain.exchange import releases
from annotation.domain.generation import autolabeling
from annotation.domain.judging import judge_scores
from annotation.domain.mending.undoing.outlook import Choices, Outlook
from annotation.models import Annotation
from rewardmodel.core.errors import Refusal
from tests import traces
from tests.chat import reply
from tests.judges import FIRST, add_judge, import_verdicts, run_judge


def added(report):
    return report["solutions"], report["annotations"]


def released(world, **options):
    releases.start(world.admin, "v1", releases.Options(source="model", **options))
    world.run_queued()
    with world.project.releases.get().file.open("rb") as file:
        return list(map(json.loads, ZipFile(file).read("data/train.jsonl").splitlines()))


@pytest.mark.parametrize("labels_by", [{}, {"labels_by": "judge"}])
def test_judges_of_a_conversation_stay_apart_and_stay_models(world, elsewhere, chat, labels_by):
    world.load([traces.row(labeler="imported", ratings=[1, -1])], labels_by="judge")
    chat.answer = lambda body: reply("First wrong step: 2")
    for name in ("a", "org/b:8b"):
        run_judge(world, add_judge(world, chat, name).name)
    exported = world.export("messages", source="model")
    assert released(world, format="messages") == exported
    assert added(elsewhere.load(exported, **labels_by)) == (1, 3)
    found = Annotation.objects.of(elsewhere.project).values_list("source", "model_name")
    assert set(found) == {("model", name) for name in ("imported", "a", "org/b:8b")}
    assert elsewhere.export("messages", source="model") == exported
    assert added(world.load(exported, **labels_by)) == added(elsewhere.load(exported, **labels_by)) == (0, 0)


def test_a_label_that_rates_no_turn_is_no_further_conversation(world):
    rows = [traces.row(labeler="a", ratings=[1, -1]), traces.row(labeler="b", ratings=[None] * 3)]
    assert added(world.load(rows)) == (1, 1)


def test_an_imported_judge_does_not_pass_for_a_person_in_a_release(world):
    import_verdicts(world, {"critic": [FIRST]})
    assert [row["labeler"] for row in released(world)] == ["model:judge"]


def test_a_judge_without_a_model_asks_for_one(world):
    import_verdicts(world, {"critic": [FIRST]})
    with pytest.raises(Refusal, match="--generator-model"):
        autolabeling.judge_settings(world.project, "critic", {})


def test_an_undo_says_that_the_kind_goes_back_only_if_no_conversation_stays(world):
    first = world.project.imports.get(pk=world.load([traces.row(ratings=[1, -1])])["import"])
    assert "for maths again" in " ".join(Outlook(first, Choices()).notes())
    world.load([traces.row(labeler="critic", ratings=[-1])], labels_by="judge")
    assert "for maths again" not in " ".join(Outlook(first, Choices()).notes())


def test_a_panel_says_which_of_its_judges_failed(world, chat):
    import_verdicts(world, {"critic": [FIRST]})
    add_judge(world, chat, "typo")
    chat.answer = lambda body: (401, {"error": {"message": "No such key"}}, {})
    world.run("score", model=judge_scores.find(world.project, "judges").pk)
    assert re.search(
        r"goes on without.*The judge typo failed.*No such key", world.project.jobs.latest("pk").log
    )
