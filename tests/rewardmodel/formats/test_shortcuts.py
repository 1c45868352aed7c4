"""The quick ways through an import give what the general ones give."""

import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import spool
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.keys import Fields
from rewardmodel.formats.reading import Reader

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
TEXTS = st.sampled_from(
    ["", "Add 2 and 3.", "So 5.\n\nA: 5", '["a", "b"]', json.dumps(CHAT), "$\times$", None, CHAT]
)
ROWS = st.fixed_dictionaries(
    {"problem": TEXTS | st.just("Why?")},
    optional={
        "answer": st.sampled_from(
            [None, "B", "2,5", "nan", 0.30000000000000004, ["5"], "So\n#### 5", {"value": 5}]
        ),
        "completion": TEXTS,
        "steps": st.sampled_from([None, [], ["One.", "Two."], CHAT]),
        "ratings": st.sampled_from([None, [1], "1, -1"]),
        "id": st.sampled_from([7, {"ground_truth": "9"}]),
        "Split": st.just("dev"),
    },
)


def outcome(path):
    reader = Reader(path)
    try:
        return list(reader), reader.notes.sentences(), reader.survey.keys
    except Refusal as refusal:
        return str(refusal)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(ROWS)
def test_a_plain_row_is_read_as_any_other_is(tmp_path_factory, row):
    path = tmp_path_factory.getbasetemp() / "plain.jsonl"
    path.write_text(json.dumps(row))
    with patch.object(Fields, "is_plain", lambda _: False):
        expected = outcome(path)
    assert outcome(path) == expected


def test_a_second_process_sums_up_samples_as_the_first_does(tmp_path, monkeypatch):
    samples = [Sample([f"Result: {n}"], completion="Text" * (n % 2)) for n in range(12)]
    chunks = [[(str(n), Entry("Problem", samples=samples[n : n + 2]))] for n in range(0, 12, 2)]
    monkeypatch.setattr(spool, "cores", lambda: 2)
    monkeypatch.setattr(spool, "BACKLOG", 3)
    results = []
    for threshold in (100, 3):
        monkeypatch.setattr(spool, "SAMPLES_FOR_A_WORKER", threshold)
        with spool.Spool(tmp_path, "Result") as kept:
            for chunk in chunks:
                kept.add(chunk)
            results.append(list(kept.chunks()))
            assert (kept._worker is not None) == (threshold == 3)
    assert results[0] == results[1]
    assert [chunk for chunk, _ in results[1]] == chunks
    assert [summary.answer for summary in results[1][2][1]] == ["4", ""]
