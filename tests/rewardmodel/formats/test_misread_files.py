"""Files of the kinds that importers misread, each beside a clean twin whose values are model-labelled."""

import json
import re
from pathlib import Path

import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.reading import Reader

INPUTS = Path(__file__).with_name("inputs")
CASES = list(map(json.loads, (INPUTS / "cases.jsonl").read_text().splitlines()))
# The others can be read without doubt, and so must be.
AMBIGUOUS = ("csv-date", "single-backslash-json")


def contents(reader):
    return [
        (entry.problem, entry.answer, [(s.steps, s.ratings, s.step_scores) for s in entry.samples])
        for entry in reader
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_file_reads_like_its_twin_or_says_what_is_wrong(case):
    reader = Reader(INPUTS / case["file"])
    if case["kind"] not in AMBIGUOUS:
        assert contents(reader) == contents(Reader(INPUTS / case["twin"]))
        return
    try:
        assert [entry.answer for entry in reader] == [None]
        [said] = reader.notes.sentences()
    except Refusal as refusal:
        said = str(refusal)
    assert re.search(case["message"], said)
    assert re.search(r"line [12]\b", said)
