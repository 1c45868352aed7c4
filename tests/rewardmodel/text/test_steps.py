import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.errors import Refusal
from rewardmodel.text.steps import SplitBy, Splitter
from tests.needs import shared_data

WITHOUT_SEPARATOR = [by for by in SplitBy if by is not SplitBy.SEPARATOR]


@pytest.mark.parametrize(
    ("gap", "steps"),
    [
        ("\n", ["She buys 2*3 = <<2*3=6>>6 pens.", "They cost $12.", "A: 12"]),
        ("\n\n", ["First.\nStill the first.", "Second."]),
        ("\n\n", ["## Step 1: Add\nOne.\n\nTwo.", "## Step 2: Halve\nThree.", r"So it is $\boxed{3}$."]),
        ("\n\n", ["## Step 1: So x is 4.", "## Step 2: Then y is 5.\nChecked.\n\nNo answer here."]),
        ("\n", ["A plan.", "**Step 1:** Add.\nMore.", "**Step 2:** Halve."]),
        ("\n\n", ["It is five.", "# Answer\n\n5"]),
        ("\n", ["It is five.", "# Answer\n\n5"]),
        ("\n", ["# of pens = 4", "#### 4"]),
        ("\n\n", ["We get:\n\n\\[x = 1\\]", "The area is\n\n$$s^2,$$\n\nwhere s is 2.", "Done."]),
        ("\n\n", ["**Find the base**\n\nIt is 4.", "**Find the height**\n\nIt is 2."]),
        ("\n", ["| a | b |\n|---|---|\n| 1 | 2 |", "So a < b."]),
    ],
)
def test_the_default_cuts_where_the_writer_did(gap, steps):
    assert Splitter().split(gap.join(steps)) == ("", steps)


@pytest.mark.parametrize(
    ("splitter", "steps"),
    [
        (Splitter(SplitBy.LINES), ["# A\none;", "two", "three", "# B\nfour"]),
        (Splitter(SplitBy.BLANK_LINES), ["# A\none;\ntwo", "three\n# B\nfour"]),
        (Splitter(SplitBy.HEADINGS), ["# A\none;\ntwo\n\nthree", "# B\nfour"]),
        (Splitter(SplitBy.SEPARATOR, ";"), ["# A\none", "two\n\nthree\n# B\nfour"]),
    ],
)
def test_each_rule_cuts_at_its_own_places(splitter, steps):
    assert splitter.split("# A\none;\ntwo\n\nthree\n# B\nfour").steps == steps


@pytest.mark.parametrize("by", SplitBy)
@pytest.mark.parametrize(
    "block",
    [
        "$$a;\n\nb$$",
        "\\[a;\n\nb\\]",
        "$a;\n+b$",
        "\\begin{align}a;\n\nb\\end{align}",
        "```\na;\n\n# Step 1: b\n# Step 2: c\n```",
        "[asy]a;\n\nb[/asy]",
    ],
)
def test_no_cut_falls_inside_a_formula_or_code(by, block):
    steps = Splitter(by, ";").split(f"Before.\n\n{block}\n\nAfter.").steps
    assert sum(block in step for step in steps) == 1


def test_a_short_piece_joins_a_neighbour_with_what_stood_between():
    splitter = Splitter(SplitBy.SEPARATOR, "|", min_length=5)
    assert splitter.split("So|first one|second|end").steps == ["So|first one", "second|end"]


@pytest.mark.parametrize(
    ("completion", "thinking", "steps"),
    [
        ("<think>\nHm.\n\nYes.\n</think>\nOne.\nTwo.", "Hm.\n\nYes.", ["One.", "Two."]),
        ("Hm.</think>One.", "Hm.", ["One."]),
        ("<think>Hm, and", "Hm, and", []),
        ("Well. <think>Hm, and", "Hm, and", ["Well."]),
        ("<think></think>One.", "", ["One."]),
        (" \n\t\n", "", []),
    ],
)
def test_thinking_is_kept_apart(completion, thinking, steps):
    assert Splitter().split(completion) == (thinking, steps)


def test_rated_thinking_gives_the_leading_steps():
    split = Splitter(rate_thinking=True).split("<think>Hm.\n\nYes.</think>One.\nTwo.")
    assert split == ("", ["Hm.", "Yes.", "One.", "Two."])


@pytest.mark.parametrize(
    "bad", [{"by": "words"}, {"by": SplitBy.SEPARATOR}, {"min_length": -1}, {"version": 99}]
)
def test_bad_settings_are_refused(bad):
    with pytest.raises(Refusal):
        Splitter(**bad)


PIECES = [
    "\n",
    "\n\n",
    " ",
    "a",
    "So:",
    "## Step 1",
    "Step 2:",
    "# Answer",
    "$",
    "$$",
    "```",
    r"\boxed{1}",
    "|",
]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.sampled_from(WITHOUT_SEPARATOR),
    st.integers(0, 12),
)
def test_no_text_is_lost_and_line_endings_do_not_matter(text, by, min_length):
    splitter = Splitter(by, min_length=min_length)
    steps = splitter.split(text).steps
    assert "".join("".join(steps).split()) == "".join(text.split())
    assert all(step and step == step.strip() for step in steps)
    assert len(steps) < 2 or min(map(len, steps)) >= min_length
    assert splitter.split(text.replace("\n", "\r\n")).steps == steps


def rows(name):
    return map(json.loads, shared_data(name).read_text(encoding="utf-8").splitlines())


def test_gsm8k_samples_split_into_their_lines():
    for row in rows("samples/gsm8k_4_each.jsonl"):
        lines = [line.strip() for line in row["completion"].split("\n") if line.strip()]
        if not any(line.endswith(":") for line in lines):
            assert Splitter().split(row["completion"]).steps == lines


def test_llama_samples_split_at_their_headings():
    completions = [text for row in rows("samples/math500_48_each.jsonl") for text in row["completions"][:8]]
    regular = 0
    for completion in completions:
        steps = Splitter().split(completion).steps
        regular += sum(step.startswith("## Step") for step in steps) == completion.count("## Step")
    assert regular / len(completions) > 0.99


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    pieces=st.lists(
        st.sampled_from(["a", "b a", " ", "\n", "\r\n", "\n\n", "<think>", "</think>", "$", "|"])
    ),
    splitter=st.sampled_from([Splitter(), Splitter(rate_thinking=True), Splitter(SplitBy.SEPARATOR, "|", 3)]),
)
def test_each_step_ends_where_the_completion_has_its_last_word(pieces, splitter):
    completion = "".join(pieces)
    steps = splitter.split(completion).steps
    ends = splitter.ends(completion, steps)
    assert ends == sorted(set(ends)) or "<think>" in completion
    assert all(completion[:end].endswith(step.split()[-1]) for step, end in zip(steps, ends, strict=True))
