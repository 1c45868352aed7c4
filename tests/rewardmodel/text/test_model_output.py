"""Splitting what models really write: lists, other languages, tags, and long traces."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.text.answers import final_answer
from rewardmodel.text.steps import SplitBy, Splitter
from tests.needs import ROOT, shared_data

SECTIONS = Splitter(SplitBy.SECTIONS, rate_thinking=True)


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def squeezed(*texts):
    return "".join("".join(texts).split())


@pytest.mark.parametrize("case", rows(ROOT / "tests/inputs/splitting.jsonl"), ids=lambda case: case["kind"])
def test_reported_inputs(case):
    thinking, steps = Splitter().split(case["completion"])
    assert (thinking, steps) == (case.get("thinking", thinking), case.get("steps", steps))
    assert not set(steps) & set(case.get("never_a_step", ()))
    holders = [i for text in case.get("apart", ()) for i, step in enumerate(steps) if text in step]
    assert len(set(holders)) == len(case.get("apart", ()))
    if case.get("steps") == []:
        assert final_answer(case["completion"]) is None


@pytest.mark.parametrize(
    ("opener", "closer", "end"),
    [
        ("◁think▷", "◁/think▷", ""),
        ("[THINK]", "[/THINK]", "</s>"),
        ("<Thought>", "</Thought>", ""),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
        ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>\n", "\n<|end_of_solution|>"),
        (
            "<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
            "<|return|>",
        ),
        ("analysis", "assistantfinal", ""),
    ],
)
def test_thinking_in_any_tags_is_kept_apart(opener, closer, end):
    completion = f"{opener}Hm, final.\n\nNo.{closer}final\n\nof{end}"
    for text in (completion, completion.removeprefix(opener)):
        assert Splitter().split(text) == ("Hm, final.\n\nNo.", ["final", "of"])
    assert Splitter().split(f"{opener}Hm, and") == ("Hm, and", [])
    last = len(completion) - len(end)
    assert Splitter().ends(completion, ["final", "of"]) == [last - 4, last]


@pytest.mark.parametrize(
    ("gap", "steps"),
    [
        (" ", ["Step 1: Add 3 and 4.", "Step 2: Double it.", "Step 3: So 14."]),
        (" ", ["Solution: Step 1: 3+4=7", "Step 2: 7*2=14, as in Step 1: yes"]),
        (" ", ["**Step 1.** Add.", "**Step 2.** Halve. Then redo Step 1. Done."]),
        ("", ["第一步：求总价。", "第二步：求找零。"]),
        ("\n", ["## Step 8: Step 1: Add.", "## Step 9: Step 2: Halve."]),
        ("\n\n", ["Step 1 gives x.\nStep 2 gives y.", "Use `<thinking>` tags."]),
        ("\n", ["解：\n第一步，求总价。\n3", "第二步，求找零\n4"]),
        ("\n", ["Plan:\n\n1. Add.", "2. Halve.", "Step 1: Of these\n1. a\n2. b", "Step 2: Halve."]),
        ("\n", ["1. **Cost**", "2. **Change**"]),
        ("\n", ["Working:\n1.\nFour.", "2.\nFive.\n3."]),
        ("\n", ["<step>\nOne.\n</step>", "<step>\nTwo.\n</step>"]),
        ("\n\n", ["One.", "* * *\n\nTwo.\n\n∎\n\n---"]),
        ("\n\n", ["It costs\n2.50 or\n3.50.", "So it is", "15."]),
        ("\n\n", ["由题意得\n\n$$2x=10$$\n\n。", "所以 x = 5。"]),
    ],
)
def test_the_default_cuts_where_the_writer_did(gap, steps):
    assert Splitter().split(gap.join(steps)) == ("", steps)


@pytest.mark.parametrize(
    "heading",
    [
        "Étape {} :",
        "**Schritt {}:**",
        "{}. Schritt:",
        "Paso {}.",
        "{}단계:",
        "ステップ{}：",
        "चरण {}:",
        "【步骤{}】",
    ],
)
def test_step_headings_in_other_languages(heading):
    steps = [f"{heading.format(n)} Go.\nx = {n}" for n in (1, 2)]
    assert Splitter().split("\n".join(steps)).steps == steps


@pytest.mark.parametrize(
    "numbers", ["(1) (2)", "1、 2、", "① ②", "a) b)", "(i) (ii)", "1. 1.", "**9.** **10.**"]
)
def test_each_item_of_a_tight_list_is_a_step(numbers):
    items = [f"{number} Go.\n    1. Nested.\n    2. Too." for number in numbers.split()]
    assert Splitter().split("\n".join(items) + "\n\nEnd.").steps == [*items, "End."]


SCRAPS = ["<answer>", "</answer>", "---", "。", "**", "<|im_end|>"]
LINES = [*SCRAPS, "", "One.", "So:", "1.", "2.", "1. a", "2. b", "Step 1: a. Step 2: b", "步骤3：", "$$x$$"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(LINES), max_size=12), st.sampled_from(sorted(set(SplitBy) - {"separator"})))
def test_a_scrap_is_never_a_step_and_is_never_lost(lines, by):
    text = "\n".join(["<reasoning>", *lines, "So it is.", "</reasoning>"])
    steps = Splitter(by).split(text).steps
    assert squeezed(*steps) == squeezed(text)
    assert not set(steps) & {*SCRAPS, "<reasoning>", "</reasoning>"}


def test_sections_begin_where_the_thought_turns():
    turns = ["Wait, no.", "Alternatively, count.", "Let me check."] * 8
    parts = [
        turn + "\n\nThe sum is the same as before.\n\nSo x is 4." * (4 + i % 5)
        for i, turn in enumerate(turns)
    ]
    assert SECTIONS.split("\n\n".join(parts) + "</think>It is 4.").steps == [*parts, "It is 4."]


@pytest.mark.parametrize("sentence", ["It may be so. ", "也许是这样。", "x = 4\n"])
def test_sections_cut_a_trace_that_has_no_paragraphs(sentence):
    assert 20 <= len(SECTIONS.split(sentence * 3000).steps) <= 30


def test_a_short_solution_keeps_its_steps_as_sections():
    assert SECTIONS.split("One.\n\nTwo.").steps == ["One.", "Two."]


def test_real_traces_give_20_to_30_sections_and_lose_no_text():
    for row in rows(shared_data("long/r1_aime.jsonl")):
        steps = SECTIONS.split(row["completion"]).steps
        assert 20 <= len(steps) <= 30
        assert squeezed(*steps) == squeezed(re.sub("</?think>", "", row["completion"]))
