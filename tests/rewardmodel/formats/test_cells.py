"""Cells as spreadsheets show them, and as data frames write them."""

import csv
import io
import zipfile
from datetime import date, datetime, time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.literals import parsed
from rewardmodel.formats.reference_answers import without_noise
from tests.rewardmodel.formats.files import WORK, gist, read, saved, saved_sheet


@pytest.fixture
def path(tmp_path):
    return tmp_path / "upload"


def table(*rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("value", "number_format", "answer", "rounded"),
    [
        (0.07, "0%", "7%", False),
        (-1.5, "0.0%;[Red]-0.0%", "-150.0%", False),
        (0.125, "0%", "13%", True),
        (35, '0"%"', "35%", False),
        (2.75, "# ?/?", "2 3/4", False),
        (2.75, "#\\ ??/??", "2 3/4", False),
        (-2.75, "?/?", "-11/4", False),
        (0.5, "# ?/8", "4/8", False),
        (3, "# ?/?", "3", False),
        (0.3, "# ?/?", "2/7", True),
        (3.14159, "0.00", "3.14", True),
        (1234.5, '"$"#,##0.00', "1234.5", False),
        (60, '0" km/h"', "60", False),
        (6e-7, "0.00E+00", "0.0000006", False),
        (0.1 + 0.2, "General", "0.3", False),
        (123456789012345, "General", "123456789012345", False),
        ("#DIV/0!", "General", None, False),
    ],
)
def test_a_number_is_read_as_it_is_shown(path, value, number_format, answer, rounded):
    [entry], notes = read(saved_sheet(path, ["problem", "answer"], ["p", (value, number_format)]))
    assert (entry.answer, "rounded" in notes) == (answer, rounded)


def test_scores_ids_and_metadata_keep_their_stored_values(path):
    cells = ["p", "c", (0.856, "0%"), (7, "0.00%"), (0.125, "0%")]
    [entry], notes = read(saved_sheet(path, ["problem", "completion", "score", "id", "share"], cells))
    [sample] = entry.samples
    assert (sample.score, sample.external_id, entry.metadata, notes) == (0.856, 7, {"share": 0.125}, "")


@pytest.mark.parametrize(
    ("value", "number_format", "answer"),
    [
        (date(2026, 3, 4), "mm-dd-yy", "2026-03-04"),
        (date(2026, 3, 4), "[$-409]mmmm\\ d\\,\\ yyyy;@", "March 4, 2026"),
        (datetime(2026, 3, 4, 15, 5), "dd/mm/yy h:mm AM/PM", "04/03/26 3:05 PM"),
        (time(9, 30), "hh:mm", "09:30"),
    ],
)
def test_a_date_is_the_answer_only_to_a_problem_about_dates(path, value, number_format, answer):
    cell = (value, number_format)
    assert (
        read(saved_sheet(path, ["problem", "answer"], ["When is the launch?", cell]))[0][0].answer == answer
    )
    with pytest.raises(Refusal, match=r"line 2: `Ground truth` is .*made a date"):
        read(saved_sheet(path, ["problem", "Ground truth"], ["Reduce 6/8.", cell]))


@pytest.mark.parametrize(
    "answer", ["5-Aug", "Jan-50", "03. Apr", "01.02.2026", "2026-01-02 00:00:00", "3月4日"]
)
def test_a_date_in_csv_is_left_out_unless_a_date_is_asked_for(path, answer):
    rows = [
        ["problem", "answer"],
        ["What date was it?", answer],
        ["Reduce it.", answer],
        ["Fold it.", "3-fold"],
    ]
    entries, notes = read(saved(path, table(*rows)))
    assert [entry.answer for entry in entries] == [answer, None, "3-fold"]
    assert f"1, on line 3 (`{answer}`)" in notes


@pytest.mark.parametrize(
    ("before", "where", "shifted", "after", "text"),
    [
        ("10", "superscript", "-3", " m", "10^-3 m"),
        ("2", "superscript", "n+1", "?", "2^(n+1)?"),
        ("3", "superscript", "2", "5", "3^(2)5"),
        ("101", "subscript", "2", "", "101_2"),
        ("log", "subscript", "2", "8", "log_(2)8"),
        ("H", "subscript", "2", "O", "H2O"),
        ("the 4", "superscript", "th", " term", "the 4th term"),
        ("a ", "baseline", "bold", " word", "a bold word"),
    ],
)
def test_raised_and_lowered_text_keeps_its_meaning(path, before, where, shifted, after, text):
    runs = [before, TextBlock(InlineFont(vertAlign=where), shifted), *filter(None, [after])]
    [entry], notes = read(saved_sheet(path, ["problem"], [CellRichText(runs)]))
    assert (entry.problem, "superscripts" in notes) == (text, text != before + shifted + after)


def test_text_in_a_shared_table_as_excel_stores_it(path):
    raised = '<r><rPr><vertAlign val="superscript"/></rPr><t>5</t></r>'
    texts = ["<t>problem</t>", f"<r><t>2</t></r>{raised}", "<t>a_x000D_\nb</t>"]
    namespace = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(saved_sheet(path, [0], [1], [2])) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace('t="n"', 't="s"')
    parts["xl/sharedStrings.xml"] = f"<sst {namespace}><si>{'</si><si>'.join(texts)}</si></sst>"
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", listed)
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    assert [entry.problem for entry in read(path)[0]] == ["2^5", "a\nb"]


def test_a_decimal_comma_is_never_read_in_silence(path):
    rows = [["problem", "answer"], ["a", "2,5"], ["b", "1.234,5"], ["c", "1, 2"], ["d", "7"]]

    def answers(delimiter, **options):
        entries, notes = read(saved(path, table(*rows, delimiter=delimiter)), **options)
        return [entry.answer for entry in entries], "2, first on line 2 (`2,5`)" in notes

    assert answers(";") == ([None, None, "1, 2", "7"], True)
    assert answers(",") == (["2,5", "1.234,5", "1, 2", "7"], True)
    assert answers(";", decimal_comma=True) == (["2.5", "1234.5", "1, 2", "7"], False)
    assert answers(";", decimal_comma=False) == (["2,5", "1.234,5", "1, 2", "7"], False)
    assert read(saved(path, 'problem,answer\np,"1,250"'))[1] == ""
    assert "may separate thousands" in read(saved(path, "problem;answer\np;2.500"))[1]
    assert read(path, decimal_comma=True)[0][0].answer == "2500"


def test_a_missing_value_is_an_empty_cell(path):
    rows = [["a", "N/A", "NaN", "nan"], ["b", "Na", "c", "<NA>"], ["c", "None", "c", "0.5"]]
    entries, notes = read(saved(path, table(["problem", "answer", "completion", "score"], *rows)))
    assert gist(entries) == [("a", None, []), ("b", "Na", [["c"]]), ("c", "None", [["c"]])]
    assert ("line 2 (`N/A`)" in notes, "line 4 (`None`)" in notes) == (True, True)
    with pytest.raises(Refusal, match="`problem` is empty"):
        read(saved(path, "problem,answer\n#NAME?,4"))


@pytest.mark.parametrize("total", [["Total", 23, ""], ["GRAND TOTAL:", "", ""], ["", "Sum", "12.5"]])
def test_a_row_of_totals_is_no_problem(path, total):
    rows = [["problem", "answer", "completion"], ["Total of 8 and 9?", 17, WORK], total]
    for file in (saved(path, table(*rows)), saved_sheet(path.with_name("sheet"), *rows)):
        entries, notes = read(file)
        assert ([entry.problem for entry in entries], "totals" in notes) == (["Total of 8 and 9?"], True)


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(-99_999, 99_999), st.integers(0, 4))
def test_float_noise_is_taken_off(digits, places):
    meant = float(f"{digits}e-{places}")
    assert without_noise(meant) == without_noise(digits * 0.1**places) == meant
    assert without_noise(float(np.float32(meant))) == pytest.approx(meant, rel=1e-7)


def test_digits_that_are_meant_stay():
    assert without_noise(float(np.float32(2.7))) == 2.7
    for number in (1 / 3, 2**0.5, 2**-20, 1234567.891011, 1e15 + 1):
        assert without_noise(number) == number


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("a '\"\\\n,[]é", max_size=30), min_size=1, max_size=6))
def test_a_list_of_texts_comes_back_however_python_wrote_it(texts):
    array = np.array(texts, dtype=object)
    for written in (str(texts), str(array), repr(array), str(list(map(np.str_, texts)))):
        assert parsed(written) == texts


@pytest.mark.parametrize("cell", ["['a' 'b' ... 'z']", r"['\boxed{1}' 'b']", "[a, b]", "[__import__('os')]"])
def test_a_list_that_was_cut_short_or_typed_is_not_guessed_at(path, cell):
    with pytest.raises(Refusal, match="Write a JSON list"):
        read(saved(path, table(["problem", "steps"], ["p", cell])))


LISTED = "Which is prime?\n\n(A) 21\n(B) 23\n(C) 25"


@pytest.mark.parametrize(
    "row",
    [
        {"Option A": 21, "Option B": 23, "Option C": 25, "Option D": None, "answer": "b"},
        {"choice_1": "21", "choice_2": "23", "choice_3": "25", "answer": "2"},
        {"A": 21, "B": 23, "C": 25, "answer": 23},
        {"options": "21 | 23 | 25", "answer": "B"},
        {"options": "a ) 21 , b ) 23 , c ) 25", "answer": "B) 23"},
        {"options": "['21' '23' '25']", "answer": "(B)"},
        {"options": {"A": "21", "B": "23", "C": "25"}, "answer": ["B"]},
        {"choices": {"text": ["21", "23", "25"], "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"answer_choices": [{"label": "A", "text": "21"}, {"text": "23"}, {"text": "25"}], "answer": 1},
    ],
)
def test_choices_join_their_question_in_any_shape(path, row):
    entries, notes = read(saved(path, [{"question": "Which is prime?", **row}]))
    assert (gist(entries), notes) == ([(LISTED, "B", [])], "")


@pytest.mark.parametrize(
    "row",
    [
        {"problem": "What is 3 + 4?", "a": 3, "b": 4, "answer": "7"},
        {"problem": "The largest of 3, 4 and 5?", "A": 3, "B": 4, "C": 5, "answer": "5"},
        {"problem": "Prime? A) 21 B) 23", "A": 21, "B": 23, "answer": "B"},
        {"problem": "Prime? A. 21, B. 23", "options": '["21", "23"]', "answer": "B"},
        {"problem": "What is 3 - 2?", "op1": 3, "op2": 2, "answer": "1"},
        {"problem": "p", "options": {"temperature": 0}, "answer": "7"},
        {"problem": "p", "options": "fast, greedy", "answer": "7"},
    ],
)
def test_what_only_looks_like_missing_choices_changes_nothing(path, row):
    assert gist(read(saved(path, [row]))[0]) == [(row["problem"], row["answer"], [])]


def test_a_choice_that_became_a_date_gets_a_note_and_a_missing_one_is_dropped(path):
    [entry], notes = read(saved(path, "problem,A,B,C,answer\nHalf?,2-Jan,2,NaN,A"))
    assert (entry.problem, "line 2 (`2-Jan`)" in notes) == ("Half?\n\n(A) 2-Jan\n(B) 2", True)
    sheet = saved_sheet(path, ["problem", "A", "B", "answer"], ["Half?", (date(2026, 1, 2), "d-mmm"), 2, "A"])
    assert "line 2 (`2-Jan`)" in read(sheet)[1]


def test_choices_that_cannot_be_found_or_read_are_spoken_of(path):
    assert "shows no choices" in read(saved(path, "problem,answer,x,y\nWhich is prime?,B,21,23"))[1]
    with pytest.raises(Refusal, match="choices in `options` as a JSON list"):
        read(saved(path, "problem,answer,options\nWhich is prime?,B,21 23"))


@pytest.mark.parametrize("text", [r"$2 \neq 3$", r"$\tan x$", r"\theta + 1", r"\frac12", r"\sqrt{4}"])
def test_latex_with_single_backslashes_is_refused(path, text):
    with pytest.raises(Refusal, match=r"line 1: .*backslash"):
        read(saved(path, f'{{"problem": "p", "answer": "{text}"}}'))


def test_control_characters_that_a_program_wrote_are_kept(path):
    rows = [{"problem": "Pay $5\neq = 3\n\tan ant\fpage d) $6\ne) $7"}, {"problem": "\\pi \times 2"}]
    entries, notes = read(saved(path, rows))
    assert [entry.problem for entry in entries] == [row["problem"] for row in rows]
    assert "1, on line 2 (`\\times`)" in notes
