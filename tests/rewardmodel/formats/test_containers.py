"""Spreadsheets, packed files, other tools' rows, and the limits."""

import gzip
import json
import math
import zipfile
from datetime import date

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.errors import Refusal
from rewardmodel.formats import cells
from rewardmodel.formats.containers import json_rows, rows
from rewardmodel.formats.reading import Reader
from tests.rewardmodel.formats.test_reading import CSV, EXPECTED, LINES, ROWS, gist

TABLE = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, table in sheets.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row)
    book.save(path)
    return path


def test_a_spreadsheet_with_a_title_gaps_numbers_and_a_sheet_of_notes(path):
    table = [["Problem"], [], [" Problem ", "ANSWER", "Response"], TABLE[1], [None] * 3, [*TABLE[2]]]
    table[-1][1] = 18.0
    assert gist(Reader(save_workbook(path, Notes=[["Made in May"]], Rows=table))) == EXPECTED


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"Train": TABLE, "Test": TABLE}, "`Train` and `Test` each have rows"),
        ({"Rows": [["problem", "answer"], [], ["p", date(2026, 1, 2)]]}, "line 3: `answer`.*made a date"),
        ({"Rows": [["task", "answer"], ["p", 1]]}, "no column is named `problem` among `task`, `answer`"),
    ],
)
def test_a_spreadsheet_that_is_ambiguous_names_the_cause(path, sheets, message):
    with pytest.raises(Refusal, match=message):
        list(Reader(save_workbook(path, **sheets)))


def test_any_container_may_be_packed(path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), path)
    contents = [path.read_bytes(), save_workbook(path, Rows=TABLE).read_bytes()]
    for content in (*contents, LINES.encode(), CSV.encode(), json.dumps(ROWS).encode()):
        path.write_bytes(gzip.compress(content))
        assert gist(Reader(path)) == EXPECTED
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(Refusal, match="gzip file is damaged"):
        list(Reader(path))


@pytest.mark.parametrize("block", [1, 7, 64])
def test_a_json_document_is_read_a_block_at_a_time(path, monkeypatch, block):
    monkeypatch.setattr(json_rows, "BLOCK", block)
    path.write_text(json.dumps(ROWS * 3, indent=1))
    assert gist(Reader(path)) == EXPECTED * 3
    path.write_text(json.dumps([*ROWS, {"problem": True}], indent=1).replace("true", "tru"))
    with pytest.raises(Refusal, match="line 13: not valid JSON"):
        list(Reader(path))


def test_a_file_that_unpacks_to_too_much_is_refused_unread(path, monkeypatch):
    monkeypatch.setattr(rows, "ANY_RATIO_UP_TO", 10**5)
    path.write_bytes(gzip.compress(b"\n" * 10**6))
    with pytest.raises(Refusal, match="more than 200 times its size"):
        list(Reader(path))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 10**6)
    with pytest.raises(Refusal, match="more than 200 times its size"):
        list(Reader(path))
    monkeypatch.setattr(rows, "MAX_SIZE", 100)
    path.write_text(LINES)
    with pytest.raises(Refusal, match="GB, which is the limit"):
        list(Reader(path))


@pytest.mark.parametrize(
    "form", ['{"problem": "a"}\n{"problem": "%s"}', '[\n{"problem": "%s"}]', "problem\n%s"]
)
def test_a_row_past_the_limit_is_refused_by_its_line(path, form):
    path.write_text(form % ("x" * (rows.MAX_ROW + 1)))
    with pytest.raises(Refusal, match="line 2: a row has more than 20,000,000"):
        list(Reader(path))


def test_nesting_has_a_limit(path):
    path.write_text('{"problem": "a", "deep": %s}' % ("[" * 40 + "]" * 40))
    assert len(list(Reader(path))) == 1
    path.write_text('{"problem": "a", "deep": %s}' % ("[" * 60 + "]" * 60))
    with pytest.raises(Refusal, match=r"line 1: .*limit is 50 levels"):
        list(Reader(path))


@pytest.mark.parametrize(
    "content",
    [
        '{"prompt": "Яблоки?", "completions": ["яблоки + 1", "A: 2"], "labels": [true, false]}',
        "prompt,completions,labels\nЯблоки?,\"['яблоки + 1', 'A: 2']\",\"[True, False]\"",
        '{"input": "Яблоки? Step 1: яблоки + 1 ки\\nStep 2: A: 2 ки",'
        ' "label": "Яблоки? Step 1: яблоки + 1 +\\nStep 2: A: 2 -"}',
    ],
    ids=["trl", "trl as pandas saves it", "math-shepherd"],
)
def test_other_tools_rows_become_steps_and_ratings(path, content):
    path.write_text(content, encoding="utf-8")
    [entry] = Reader(path)
    [sample] = entry.samples
    assert (entry.problem, sample.steps, sample.ratings) == ("Яблоки?", ["яблоки + 1", "A: 2"], [1, -1])
    assert entry.metadata == {}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "p", "completions": ["a"], "labels": [True, True]}, "2 values for 1"),
        ({"input": "p Step 1: a ки", "label": "p Step 1: b +"}, "same as `input`"),
        ({"input": "p a ки", "label": "p a +"}, "from `Step 1:` on"),
        ({"stepmark_format": 2}, "this release reads 1"),
    ],
)
def test_a_bad_row_of_another_format_names_its_field(path, row, message):
    path.write_text(json.dumps(row))
    with pytest.raises(Refusal, match=f"line 1: .*{message}"):
        list(Reader(path))


def test_a_usual_name_counts_only_where_ours_is_absent_and_its_value_fits(path):
    rows = [
        {"Query": "a", "Ground Truth": 1, "responses": ["x", "y"], "output": "z"},
        {"problem": "b", "prompt": "c", "output": {"tokens": 3}},
        {"problem": "c", "level": "Level 1", "solution": r"It is $\boxed{4}$."},
    ]
    path.write_text(json.dumps(rows))
    assert gist(Reader(path)) == [
        ("a", "1", {"output": "z"}, [["x"], ["y"]]),
        ("b", None, {"prompt": "c", "output": {"tokens": 3}}, []),
        ("c", "4", {"level": "Level 1", "solution": r"It is $\boxed{4}$."}, []),
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("'=+-@ \t\r\na"))
def test_a_cell_is_never_a_formula_and_comes_back_as_it_was(text):
    assert not cells.inert(text).lstrip(" \n").startswith(("=", "+", "-", "@"))
    assert cells.restored(cells.inert(text)) == text


def test_a_cell_that_reads_like_a_columns_name_does_not_make_its_row_the_header(path):
    path.write_text(",problem,type\n0,a,question\n1,b,question\n")
    assert [entry.problem for entry in Reader(path)] == ["a", "b"]


def test_empty_values_as_data_frames_write_them(path):
    row = {
        "problem": "p",
        "answer": None,
        "ground_truth": 4,
        "steps": None,
        "response": "a",
        "score": math.nan,
    }
    path.write_text(json.dumps([{}, row, {"problem": None}]))
    assert gist(Reader(path)) == [("p", "4", {}, [["a"]])]
    path.write_text('problem;steps;ratings;label\np;["a","b","c"];1,,-1;\nq;["a","b"];;1.0\n')
    assert [entry.samples[0].ratings for entry in Reader(path)] == [[1, None, -1], [1, -1]]


def test_a_problem_keeps_all_of_its_text(path):
    text = "Step 1: add. Step 2: halve. What is left? Step 1: ## Step 1: Add"
    path.write_text(
        json.dumps(
            [{"instruction": "Solve.", "input": "2x=4"}, {"input": f"{text} ки", "label": f"{text} +"}]
        )
    )
    assert gist(Reader(path)) == [
        ("Solve.\n\n2x=4", None, {}, []),
        ("Step 1: add. Step 2: halve. What is left?", None, {}, [["## Step 1: Add"]]),
    ]
