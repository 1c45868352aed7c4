"""Version 1 cuts as release 7e9460a did. The digests were taken with that release's own code."""

import json
import random
from dataclasses import asdict, replace

import pytest

from rewardmodel.core.validation import digest
from rewardmodel.text.steps import Splitter
from tests.needs import shared_data

SETTINGS = [
    {},
    {"by": "headings"},
    {"by": "blank-lines", "min_length": 20},
    {"by": "lines", "rate_thinking": True},
    {"by": "separator", "separator": ". "},
]
PIECES = (
    "a|So:|好：|1. |2. |## Step 1|Step 2:|step 3:|步骤1：|# Answer|Answer: |The answer is |A: |"
    "#### |5|.\n|**|"
    r"$|$$|$1 + abc|\[|\]|```|\boxed{1}|\boxed{|}|<<1=1>>|---|<think>|</think>|[THINK]|[/THINK]|</s>|<answer>"
)


def made_up():
    rng = random.Random(0)
    pieces = [*PIECES.split("|"), "|", " ", "\r\n", *["\n", "\n\n"] * 5]
    for opening in ["", "Step 1: a\nStep 2: b\n\n"] * 1000:
        yield opening + "".join(pieces[int(rng.random() * len(pieces))] for _ in range(12))


def published(name):
    for row in map(json.loads, shared_data(name).read_text(encoding="utf-8").splitlines()[:300]):
        yield from row.get("completions", [])[:3] or [row.get("completion") or "\n\n".join(row["steps"])]


def cuts(texts, splitters):
    splits = [(splitter, text, splitter.split(text)) for text in texts for splitter in splitters]
    return digest([(split, splitter.ends(text, split.steps)) for splitter, text, split in splits])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (None, "2148e871e43ed0c9de05ea153cfc5ea9"),
        ("samples/gsm8k_4_each.jsonl", "ec116013b23ba5920428566cd5cd0b17"),
        ("samples/math500_scored.jsonl", "f928953f74b900314904cebb2285f561"),
        ("samples/math500_48_each.jsonl", "0ba58be9950cd17767ca65608fa34e6f"),
        ("long/r1_aime.jsonl", "143b5aa731efec25dc189fa2a2d3cd55"),
    ],
)
def test_version_1_cuts_as_the_release_did(name, expected):
    splitters = [Splitter(**settings, version=1) for settings in SETTINGS]
    assert cuts(published(name) if name else made_up(), splitters) == expected


def test_a_splitter_stored_without_a_version_has_version_1():
    newest = Splitter(min_length=3)
    assert newest.version > 1
    assert Splitter.from_record({"min_length": 3}) == replace(newest, version=1)
    assert Splitter.from_record(json.loads(json.dumps(asdict(newest)))) == newest
