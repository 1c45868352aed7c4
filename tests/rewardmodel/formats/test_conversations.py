import csv
import json
from collections import Counter

import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.reading import Reader, read_labels
from tests import traces
from tests.needs import shared_data

QUESTION, REPLY = {"role": "user", "content": "6*7?"}, {"role": "assistant", "content": "6*7=42\n\nA: 42"}


@pytest.fixture
def read(tmp_path):
    def read(*rows, **mapping):
        (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        reader = Reader(tmp_path / "rows.jsonl", mapping=mapping)
        entries = list(reader)
        read.notes = " ".join(reader.notes.sentences())
        return entries[0], (entries[0].samples or [None])[0]

    return read


@pytest.mark.parametrize(
    "row",
    [
        traces.row(),
        traces.SHAREGPT,
        traces.ANTHROPIC,
        {"prompt": traces.openai()[:2], "completion": traces.openai()[2:], "tools": traces.TOOLS},
        {"prompt": traces.openai()[:-1], "completion": traces.STEPS[-1], "tools": traces.TOOLS},
    ],
)
def test_each_form_is_the_same_conversation(read, row):
    entry, sample = read(row)
    assert (entry.problem, sample.steps, entry.metadata) == ("Where is order 7?", traces.STEPS, {})
    problem, _, contexts = sample.conversation.model_input()
    assert problem == f"System:\nBe brief.\nTools:\n{json.dumps(traces.TOOLS[0])}\nUser:\nWhere is order 7?"
    assert contexts == (
        "Assistant:\n",
        f"Tool find_order:\n{traces.RESULT}\nAssistant:\n",
        "User:\nMany thanks.\nAssistant:\n",
    )
    # Stored solutions are known by this, so it must never change.
    assert sample.steps_digest == "2df6b885ba7fc522bcdd298a7a9b9c48"


def test_a_table_holds_conversations_as_json(tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        cells = [json.dumps(traces.openai()), "1; 0; -1", "1", "a"]
        csv.writer(file).writerows([["Messages", "Ratings", "Reward", "Group"], cells])
    [entry] = Reader(tmp_path / "rows.csv")
    [sample] = entry.samples
    assert (sample.steps, sample.ratings, sample.correct, entry.group) == (
        traces.STEPS,
        [1, 0, -1],
        True,
        "a",
    )


@pytest.mark.parametrize(
    "labels",
    [
        {"ratings": [1, -1]},
        {"ratings": [1, -1, None]},
        {"step_labels": {"4": -1, "2": 1}},
        {"step_labels": [None, None, 1, None, -1, None, None]},
        {"messages": [m | {"rating": {2: 1, 4: -1}.get(i)} for i, m in enumerate(traces.openai())]},
    ],
)
def test_ratings_come_by_turn_or_by_message(read, labels):
    assert read(traces.row(**labels))[1].ratings == [1, -1]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"step_labels": {"3": -1}}, "rates message 3, which is not an assistant turn"),
        ({"step_labels": {"-1": 1}}, "rates message -1"),
        ({"ratings": [1, 1, 1, 1]}, "has 4 values for 3 assistant turns"),
        ({"ratings": [1, 5]}, "ratings"),
        ({"ratings": [1, -1], "tags": [[], [], ["late"]]}, "`tags` has a value for a step without a rating"),
        ({"group": ["a"]}, "`group`"),
        ({"reward": "high"}, "`reward`"),
        ({"messages": [QUESTION, {"role": "critic", "content": "No."}, REPLY]}, "message 1 is from 'critic'"),
        ({"messages": [QUESTION, {"role": "tool", "content": "42"}]}, "an agent's turns to rate"),
        ({"messages": [REPLY, REPLY], "tools": None}, "no turn by a user"),
    ],
)
def test_a_bad_conversation_is_refused_with_its_cause(read, more, cause):
    with pytest.raises(Refusal, match=cause):
        read(traces.row(**more))


@pytest.mark.parametrize("key", ["steps", "completion", "response"])
def test_a_row_with_another_solution_reads_as_it_did(read, key):
    others = traces.row(group="a", reward=1, tags=[["x"]], step_labels={"2": 1})
    entry, sample = read({"problem": "6*7?", key: ["42"] if key == "steps" else "42", **others})
    assert (entry.problem, entry.group, entry.metadata) == ("6*7?", None, others)
    assert (sample.steps, sample.conversation, sample.correct, sample.ratings) == (["42"], None, None, None)


def test_a_mapping_gives_a_plain_row_a_group_a_reward_and_tags(read):
    row = {
        "problem": "p",
        "steps": ["a", "b"],
        "ratings": [1, -1],
        "task": 0,
        "r": 0.0,
        "tags": [[], ["logic"]],
    }
    entry, sample = read(row, task="group", r="reward", tags="tags")
    assert (entry.group, sample.correct, sample.tags) == (0, False, [[], ["logic"]])


def test_a_lone_reply_is_a_plain_completion_unless_it_is_rated_or_has_tools(read):
    assert read({"messages": [QUESTION, REPLY]})[1].steps == ["6*7=42", "A: 42"]
    for more in ({"tools": traces.TOOLS}, {"ratings": [1]}, {"step_labels": {"1": 0}}):
        assert read({"messages": [QUESTION, REPLY], **more})[1].steps == [REPLY["content"]]


def test_which_text_is_the_problem(read):
    entry, _ = read(traces.row(query="Order 7"))
    assert (entry.problem, entry.metadata) == ("Where is order 7?", {"query": "Order 7"})
    assert read(traces.row(query="Order 7"), query="problem")[0].problem == "Order 7"
    greeting = {"role": "assistant", "content": "Hello."}
    assert read({"messages": [greeting, QUESTION, REPLY]})[0].problem == "6*7?"
    entry, sample = read({"question": "Where is it?", "messages": traces.openai()[2:]})
    assert sample.conversation.model_input(entry.problem).problem == "User:\nWhere is it?"


@pytest.mark.parametrize(
    ("reward", "correct"), [(1.0, True), (True, True), (0, False), (-1, False), (0.5, None)]
)
def test_a_reward_gives_an_outcome_unless_it_is_partial(read, reward, correct):
    entry, sample = read(traces.row(reward=reward))
    assert (sample.correct, entry.metadata) == (correct, {"reward": reward})
    assert ("neither right nor wrong" in read.notes) == (correct is None)


def test_tags_line_up_with_the_ratings_and_a_traces_own_tags_are_metadata(read):
    assert read(traces.row(ratings=[None, -1], tags=[["late"]]))[1].tags == [[], ["late"]]
    entry, sample = read(traces.row(ratings=[-1], tags=["production"]))
    assert (sample.tags, entry.metadata) == (None, {"tags": ["production"]})


def test_a_file_cannot_put_one_group_in_two_splits(read):
    with pytest.raises(Refusal, match="puts this group in train, not test"):
        read(traces.row("a", group=1, split="train"), traces.row("b", group="1", split="test"))


def test_read_labels_keeps_the_context(read, tmp_path):
    read(traces.row(ratings=[1, -1]))
    [example] = read_labels(tmp_path / "rows.jsonl")
    assert (example.steps, example.ratings) == (tuple(traces.STEPS[:2]), (1, -1))
    assert traces.RESULT in example.contexts[1]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("agents/hotpotqa.jsonl", (150, 426, {1: 286, 0: 28, -1: 112}, 96, 0)),
        ("agents/tau_airline.json", (60, 851, {}, 12, 15)),
        ("agents/tau_retail_failures.jsonl", (29, 503, {-1: 28}, 0, 29)),
        ("harnesses/sharegpt_tools.json", (40, 133, {}, 0, 0)),
    ],
)
def test_public_traces_read_without_a_mapping(name, expected):
    entries = list(Reader(shared_data(name)))
    samples = [sample for entry in entries for sample in entry.samples if sample.conversation]
    ratings = Counter(rating for sample in samples for rating in sample.ratings or () if rating is not None)
    steps, right = sum(len(s.steps) for s in samples), sum(bool(s.correct) for s in samples)
    assert (len(samples), steps, ratings, right, len({e.group for e in entries} - {None})) == expected


def test_a_data_frames_missing_value_is_no_group_and_no_reward(tmp_path):
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["messages", "reward", "group"], [json.dumps(traces.openai()), "#N/A", "NaN"]]
        )
    [entry] = Reader(tmp_path / "rows.csv")
    assert (entry.group, entry.samples[0].correct) == (None, None)
