import re

import pytest

from annotation.domain.generation import autolabeling, method_agreement
from rewardmodel.core.errors import Refusal
from rewardmodel.generators.settings import GeneratorSettings
from tests.chat import reply
from tests.world import sums

SLIP = sums(1, 1)[0] | {"steps": ["$1 + 2 = 3$", "$3 + 3 = 7$", "Fine.", "The answer is 7."]}


def autolabel(world, way, chat=None, **order):
    generator = chat and GeneratorSettings(generator_model="stand-in", generator_url=chat.url)
    autolabeling.start(
        world.researcher, autolabeling.AutolabelSettings(method=way, generator=generator, **order)
    )
    return world.run_queued()[0]


def ratings(records):
    return [[step["completions"][0]["rating"] for step in record["label"]["steps"]] for record in records]


def test_arithmetic_marks_errors_vouches_for_nothing_and_trains_only_on_request(world):
    world.load([*sums(1), SLIP, *sums(1, 2, ratings=[1, 1, 1])])
    assert [autolabel(world, "arithmetic", **order)["labelled"] for order in ({"limit": 2}, {}, {})] == [
        2,
        1,
        0,
    ]
    records = world.export(source="model")
    assert ratings(records) == [[None] * 3, [None, -1], [None] * 3]
    assert ({record["labeler"] for record in records}, len(world.export())) == ({"model:arithmetic"}, 1)
    assert len(world.training_data()) == 1
    assert world.training_data(methods=["arithmetic"])[1].ratings == (None, -1)
    assert world.batch().tasks.count() == 2


def test_only_what_people_labelled_leaves_out_simulated_labels_such_as_the_demos(world):
    world.load(sums(2, ratings=[-1]), labels_by="simulated")
    world.load(sums(1, 5, ratings=[-1]))
    assert autolabel(world, "arithmetic", labelled_only=True)["labelled"] == 1
    assert world.export(source="model")[0]["question"] == world.export()[0]["question"]


def test_a_machine_that_abstains_does_not_disagree(world):
    world.load(sums(1, ratings=[1, -1]))
    autolabel(world, "arithmetic")
    page = world.client(world.admin).get(world.url("solution", world.solutions()[0].pk)).text
    assert ("Undecided" in page, "They disagree" in page) == (True, False)


def test_rollouts_find_the_step_after_which_the_answer_is_out_of_reach(world, chat):
    def go_on(body):
        answer = 7 if "= 7" in body["messages"][-1]["content"] else 6
        return reply(*[rf"\boxed{{{answer}}}"] + [r"\boxed{0}"] * (body["n"] - 1))

    chat.answer = go_on
    world.load([*sums(1), SLIP, {"problem": "No reference", "steps": ["a"]}])
    autolabel(world, "rollouts", chat)
    assert ratings(world.export(source="model")) == [[1, 1, 1], [1, -1]]
    assert [request["n"] for request in chat.requests] == [8, 8]


def test_a_judges_reply_that_cannot_be_parsed_is_no_label_and_ways_can_be_made_to_agree(world, chat):
    verdicts = {"0": "First wrong step: 1", "1": "Step 1 holds.\n**First wrong step:** 2", "2": "Who knows?"}
    chat.answer = lambda body: reply(verdicts[re.search(r"What is (\d)", body["messages"][0]["content"])[1]])
    world.load([*sums(1), SLIP, *sums(1, 2)])
    counts = {"labelled": 2, "errors": 2, "undecided": 0, "skipped": 1}
    assert counts.items() <= autolabel(world, "judge", chat).items()
    autolabel(world, "arithmetic")
    ways = ["judge", "arithmetic"]
    assert len(world.training_data(methods=ways)) == 2
    assert [t.ratings for t in world.training_data(methods=ways, agreed=True)] == [(1, -1)]
    assert sorted(r["labeler"] for r in world.export(source="model", agreed=True)) == [
        "model:arithmetic",
        "model:judge",
    ]
    assert len(world.export("trl", source="model", resolved=True)) == 2


def test_ways_that_differ_teach_nothing(world, chat):
    chat.answer = lambda body: reply("First wrong step: none")
    world.load([SLIP, *sums(1, 5, ratings=[-1])])
    autolabel(world, "judge", chat)
    autolabel(world, "arithmetic")
    assert [len(world.training_data(methods=ways)) for ways in (["judge"], ["judge", "arithmetic"])] == [2, 1]


def test_each_way_is_held_against_peoples_labels(world):
    world.load(
        [SLIP | {"ratings": [1, -1]}, *sums(1, 2, ratings=[-1]), *sums(2, 3, ratings=[1, 1, 1]), *sums(1, 7)]
    )
    autolabel(world, "arithmetic", labelled_only=True)
    [row] = method_agreement.against_people(world.project)
    assert row == {
        "method": "arithmetic",
        "labels": 4,
        "trained_on": 0,
        "model_selected": 0,
        "compared": 4,
        "decided": 1,
        "same": 1,
        "precision": 1,
        "recall": 0.5,
    }
    assert "50%" in world.client(world.researcher).get(world.url("machines")).text


def test_code_is_not_run_unless_the_operator_names_a_sandbox(world):
    with pytest.raises(Refusal, match="STEPMARK_SANDBOX"):
        autolabel(world, "code")


def test_the_page_of_a_job_that_left_solutions_unlabelled_says_why(world):
    world.load(sums(1, step_scores=[1, 1, 0]) + sums(1, 1))
    assert autolabel(world, "teacher")["skipped"] == 1
    page = world.client(world.admin).get(world.url("job", world.project.jobs.latest("pk").pk))
    assert "they have no step scores: 1." in page.text
