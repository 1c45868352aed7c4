import csv
import io
from collections import defaultdict
from zipfile import ZipFile

import pytest

from annotation.domain.corpus import splits
from annotation.domain.exchange import exporting, releases
from annotation.models import Annotation, Problem
from rewardmodel.core.records import Split
from rewardmodel.core.validation import digest
from tests import traces
from tests.world import sums

LABEL = {
    "ratings": [1, -1, 0],
    "tags": [[], ["misread result"], []],
    "corrected_steps": [None, "Soon.", None],
}


def splits_of(world):
    return dict(Problem.objects.of(world.project).values_list("text", "split"))


def changes(report):
    return [report[key] for key in ("problems", "solutions", "annotations", "amended")]


def test_conversations_make_an_agent_project_and_plain_steps_keep_their_digest(world, elsewhere):
    report = world.load([traces.row()])
    assert (world.project.kind, world.project.default_mode) == ("agent", "every-step")
    assert "kind agent" in " ".join(report["notes"])
    elsewhere.load([*sums(2), traces.row()])
    assert elsewhere.project.kind == "maths"
    assert elsewhere.solutions()[0].steps_digest == digest(sums(1)[0]["steps"])


def test_the_same_turns_after_another_tool_result_are_another_solution(world):
    world.load([traces.row(), traces.row(result="It is lost."), traces.ANTHROPIC])
    first, second, third = world.solutions()
    assert first.steps == second.steps
    assert (second.duplicate_of, third.duplicate_of) == (None, first)


def test_messages_come_back_as_they_came_with_a_row_for_each_label(world):
    world.load([traces.SHAREGPT | {"group": 7}, traces.row("b", reward=0, trial=2, **LABEL), *sums(1)])
    unlabelled, labelled = world.export("messages")
    assert unlabelled == {
        **{key: traces.SHAREGPT[key] for key in ("system", "tools")},
        **{"messages": traces.SHAREGPT["conversations"], "group": 7, "split": "train"},
    }
    assert labelled == traces.row("b", reward=0, trial=2, correct=False, split="train", **LABEL)
    assert world.export("messages", resolved=True) == [labelled]


@pytest.mark.parametrize("format", ["messages", "native"])
def test_an_export_moves_everything_and_adds_nothing_where_it_came_from(world, elsewhere, format):
    lone = {"messages": traces.openai("c")[1::5], "ratings": [None]}
    world.load([traces.row("a", group="t")])
    world.batch(1, overlap=2, mode="every-step")
    world.label(world.labeler, [1, -1, 1])
    world.label(world.teammate, [1, 1, 1])
    world.load([traces.row("a", group="u"), traces.row("b", problem="Mine", **LABEL), lone][1:])
    exported = world.export(format)
    assert changes(elsewhere.load(exported, split="")) == [3, 3, 3, 0]
    assert elsewhere.export("messages") == world.export("messages")
    assert changes(world.load(exported, split="")) == [0, 0, 0, 0]


def test_the_solutions_format_keeps_conversations(world, elsewhere):
    world.load([traces.row(group="t", reward=1)])
    elsewhere.load(world.export("solutions"))
    assert elsewhere.export("messages") == world.export("messages")


@pytest.mark.parametrize("format", ["prm800k", "trl", "processbench", "math-shepherd"])
def test_a_format_without_room_for_context_says_what_it_leaves_out(world, format):
    world.load([traces.row(**LABEL)])
    for plain in (0, 1):
        export = exporting.begin(world.project, exporting.Options(format=format))
        assert len(list(export.records)) == plain
        assert "labels of conversations are left out: 1. Export them in the messages format" in export.notice
        world.load(sums(1, ratings=[1, 1, 1]))
    export = exporting.begin(world.project, exporting.Options(format="messages"))
    assert len(list(export.records)) == 1
    assert "labels of other solutions are left out: 1" in export.notice


def test_tags_join_the_project_and_reach_the_spreadsheet(world):
    world.load([traces.row(group="t", **LABEL | {"tags": [[], ["Misread  Result", "rude"], []]})])
    assert Annotation.objects.get().tags == [[], ["misread result", "rude"], []]
    assert world.project.tags[-1] == "rude"
    rows = list(csv.DictReader(io.StringIO(world.exported("csv"))))
    assert [(row["tags"], row["corrected_step"], row["group"]) for row in rows] == [
        ("", "", "t"),
        ("misread result; rude", "Soon.", "t"),
        ("", "", "t"),
    ]


def test_a_release_of_conversations_opens_and_names_nobody(world, load_dataset, tmp_path):
    world.load([traces.row(labeler="Ada", **LABEL)])
    world.load([traces.row("b", ratings=[1, 1, 1])], split="test")
    releases.start(world.admin, "v1", releases.Options(format="messages"))
    world.run_queued()
    with world.project.releases.get().file.open("rb") as file:
        ZipFile(file).extractall(tmp_path / "v1")
    [row] = load_dataset(str(tmp_path / "v1"))["train"]
    assert (row["ratings"], row["tags"]) == (LABEL["ratings"], LABEL["tags"])
    assert "Ada" not in row["labeler"]


def test_trials_of_a_task_share_a_split_and_so_do_tasks_that_share_a_problem(world):
    rows = [traces.row(f"Task {task}, trial {trial}", group=task) for task in range(30) for trial in range(2)]
    rows += [traces.row("Hello", str(task), group=task) for task in range(10)]
    world.load(rows, split="")
    world.load([traces.row(f"Task {task}, later", group=str(task)) for task in range(30)], split="")
    found = defaultdict(set)
    for solution in world.solutions():
        found[max(int(solution.group), 9)].add(solution.problem.split)
    assert {len(some) for some in found.values()} == {1}
    assert len(set(splits_of(world).values())) > 1


def test_a_stored_groups_split_wins_and_groups_that_are_joined_leave_test(world):
    world.load([traces.row("a", group=1)])
    world.load([traces.row("b", group=2)], split="test")
    report = world.load([traces.row("c", group=1)], split="test")
    assert splits_of(world) == {"a": "train", "b": "test", "c": "train"}
    assert "take the split of their group" in " ".join(report["notes"])
    report = world.load([traces.row("a", "Other.", group=2)], split="")
    assert set(splits_of(world).values()) == {"train"}
    assert "Stored problems that move to the split of their group: 1." in report["notes"]


def test_a_file_can_add_its_groups_later(world):
    world.load([traces.row("a")])
    world.load([traces.row("b")], split="test")
    assert changes(world.load([traces.row(text, group="t") for text in "ab"], split=""))[:3] == [0, 0, 0]
    assert [(s.group, s.problem.split) for s in world.solutions()] == [("t", "train")] * 2


def test_a_group_moves_whole_or_stays_whole(world):
    world.load([traces.row(text, group=group) for text, group in ("a1", "b1", "c2", "d2")])
    Problem.objects.filter(text="d").update(trained_on=True)
    assert splits.move_problems(world.project, Problem.objects.filter(text__in="ac"), Split.TEST) == (2, 2, 0)
    assert splits_of(world) == {"a": "test", "b": "test", "c": "train", "d": "train"}
