"""Rows as benchmarks and data sets publish them."""

import pytest

from rewardmodel import read_labels
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import first_error
from rewardmodel.formats.reading import Reader
from rewardmodel.training import mathtext
from tests.needs import shared_data
from tests.world import write_rows


def read(tmp_path, row):
    [entry] = Reader(write_rows(tmp_path / "rows.jsonl", [row]))
    return entry


def test_processbench_labels_become_ratings_up_to_the_first_error():
    errors = [first_error(item.ratings) for item in read_labels(shared_data("processbench/gsm8k.json"))]
    assert (len(errors), errors.count(None), errors[0]) == (400, 193, 1)


def test_labels_leave_out_screening_and_unfinished_records():
    assert len(read_labels(shared_data("prm800k/phase1.jsonl"))) == 70
    assert len(read_labels(shared_data("prm800k/phase2.jsonl"))) < 7


@pytest.mark.parametrize("answer", [1, "1", "b", "(B)", "blue"])
def test_choices_join_the_problem_and_the_answer_becomes_a_letter(tmp_path, answer):
    entry = read(
        tmp_path, {"Question": "Which?", "choices": ["red", "blue"], "answer": answer, "Type": "art"}
    )
    assert (entry.problem, entry.answer, entry.metadata) == (
        "Which?\n\n(A) red\n(B) blue",
        "B",
        {"Type": "art"},
    )


def test_a_worked_answer_is_a_reference_solution_and_its_last_line(tmp_path):
    entry = read(tmp_path, {"question": "1 + 1?", "answer": "Add.\n#### 2"})
    assert (entry.answer, entry.reference_solution) == ("2", "Add.\n#### 2")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"problem": "p", "steps": ["a"], "label": 1}, "-1 or the index of one of the 1 steps"),
        ({"problem": "p", "choices": ["1", "2"], "answer": "1"}, "could mean choice A or B"),
        ({"problem": "p", "choices": ["a", "b"], "answer": 2}, "index from 0"),
        ({"problem": "p", "steps": ["a"], "rating_probs": [{"1": 2}]}, "less than or equal to 1"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(Refusal, match=f"line 1: .*{message}"):
        read(tmp_path, row)


def test_mathematical_text_loses_what_quotes_part_of_a_problem():
    texts = mathtext.read_texts(shared_data("gsm8k/test.jsonl"))
    problem = texts[0].partition("\n")[0]
    reworded = "A puzzle: " + problem.upper().replace("$", "USD ")[40:]
    assert mathtext.without(texts, [reworded, "..."]) == texts[1:]
