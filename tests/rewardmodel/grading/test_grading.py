import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import active_children

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardmodel.core.records import Grade
from rewardmodel.grading import Grader
from rewardmodel.text.answers import final_answer
from tests.needs import ROOT, shared_data

TOWER = "7^{7^{7^{7}}}"
# Quick, but only sympy reads it.
ALGEBRA = "|-3|"


@pytest.fixture(scope="module")
def grader():
    with Grader(time_limit=30) as grader:
        yield grader


@pytest.mark.parametrize(
    "pair",
    [
        (r"\frac{3}{4}", "0.75"),
        (r"\dfrac34", "3/4"),
        (r"\text{58}", "58.0"),
        ("$1,234.50", "1234.5"),
        (r"10,\!080", "10 080"),
        (r"-1\frac{1}{2}", "-1.5"),
        ("1 1/2", "3/2"),
        ("1.5 million", "1,500,000"),
        ("2e3", "2000"),
        (r"0.1\overline{6}", "1/6"),
        ("x = 3 1/2", "3.5"),
        ("1,000, 2", "2, 1000"),
        ("$1,234,000 a year", "1234000"),
        (r"\varnothing", r"\emptyset"),
        ("2.5x + 0.5^2", r"\frac{10x + 1}{4}"),
        (r"50\%", "0.5"),
        (r"50\%", "50"),
        (r"90^\circ", "90 degrees"),
        (r"15\mbox{ cm}^2", "15 square centimeters"),
        ("18 apples", "18"),
        ("52_8", "52"),
        (r"12^{\text{th}}", "12"),
        (r"\text{(C)}", "C"),
        (r"\text{East}", "east"),
        (r"\sqrt{117}", r"3\sqrt{13}"),
        ("11√2", r"11\sqrt2"),
        ("4^(1/2)", "2"),
        (r"\frac{(\sqrt2+1)(\sqrt2-1)}{3}", r"\frac13"),
        (r"\sin 30^\circ", "0.5"),
        (r"\csc x \cdot \cos x", r"\cot x"),
        ("x = 5", "5"),
        ("(b+2)(a+5)", "ab+2a+5b+10"),
        ("7i - 2", "-2 + 7i"),
        ("y = 2x + 3", "y - 3 = 2x"),
        ("-2, 1", "1,-2"),
        (r"1 \text{ and } -2", "-2, 1"),
        (r"\frac{1 \pm \sqrt5}{2}", r"\frac{1-\sqrt5}{2}, \frac{1+\sqrt5}{2}"),
        (r"\{0.5, 2\}", r"\{2, \frac12\}"),
        (r"\left(1.5, \frac{\pi}{2}\right)", r"(\frac32, \pi/2)"),
        ("(1, 0.5, 3)", r"(1, \frac12, 3)"),
        ("[-2, 7]", r"x \in [-2,7]"),
        (r"(2, \infty)", "x > 2"),
        (r"(-\infty, 0.5) \cup (1, \infty)", r"(1, \infty) \cup (-\infty, \frac12)"),
        (r"\begin{pmatrix} 0.5 \\ 2 \end{pmatrix}", r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}"),
    ],
)
def test_equal_answers_are_correct_either_way_round(grader, pair):
    assert grader.grade([pair, pair[::-1]]) == [Grade.CORRECT] * 2


@pytest.mark.parametrize(
    "pair",
    [
        ("3^{-50}", "3^{-51}"),
        ("(3^{-50}, 1)", "(3^{-51}, 1)"),
        ("0.0000001", "0.0000002"),
        ("x = 0.0000001", "x = 0.0000002"),
        ("10^{30}+1", "10^{30}"),
        ("5, 6, 9", "1, 2, 9"),
        ("x+y-1=0", "x-y+5=0"),
        ("5 cm", "5 m"),
        (r"5\text{ cm}^2", r"5\text{ cm}"),
        ("5 km/h", "5 km/min"),
        ("5x", "5"),
        ("5 kW", "6 W"),
        ("R - r", "r - R"),
        ("1, 1, 4", "1, 4, 4"),
        ("1:3:9", "1:9:3"),
        ("5 million", "5"),
        ("2 pi", "2"),
        ("52_8", "52_6"),
        ("4:30 p.m.", "4:30 AM"),
        ("1 1/2", "11/2"),
        ("0.3", "1/3"),
        ("(1, 2)", "(2, 1)"),
        ("(1, 2, 3)", "(3, 2, 1)"),
        (r"(-\infty, 0)", r"(-\infty, 0]"),
        ("-4, -5", "-4"),
        ("(A)", "B"),
        ("east", "seat"),
        (r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", r"\begin{pmatrix} 2 \\ 1 \end{pmatrix}"),
    ],
)
def test_different_answers_are_wrong_either_way_round(grader, pair):
    assert grader.grade([pair, pair[::-1]]) == [Grade.WRONG] * 2


@pytest.mark.parametrize(
    "pair",
    [
        (None, "1"),
        ("1", None),
        (" ", " "),
        (r"\frac{1}{", "1"),
        ("0.333", "1/3"),
        ("1.414", r"\sqrt2"),
        ("500 cm", "5 m"),
        ("5m", "5"),
        ("75 cents", r"\$0.75"),
        (r"30^\circ", r"\frac{\pi}{6}"),
        ("five", "5"),
        ("42", "C"),
        ("she has 4 left", "4"),
        ("25", "x^2 + y^2 = 25"),
        ("5 Gy", "5"),
        ("X + 1", "x + 1"),
        ("16:30", "4:30"),
        ("1, 4", "1, 1, 4"),
        ("2,5", "2.5"),
        ("10% decrease", "-10"),
    ],
)
def test_what_may_be_right_is_undecided(grader, pair):
    assert grader.grade([pair]) == [Grade.UNDECIDED]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(-(10**25), 10**25), st.integers(1, 10**6))
def test_numbers_are_compared_exactly(grader, number, factor):
    fraction = rf"\frac{{{number * factor}}}{{{factor}}}"
    pairs = [(fraction, f"{number:,}"), (fraction, str(number + 1))]
    assert grader.grade(pairs) == [Grade.CORRECT, Grade.WRONG]


def test_an_answer_is_never_run_as_code(grader, tmp_path):
    witness = tmp_path / "ran"
    code = f"open({str(witness)!r}, 'w')"
    assert Grade.CORRECT not in grader.grade([(code, "1"), (rf"\text{{{code}}} + 1", "x")])
    assert not witness.exists()


def test_threads_share_a_grader(grader):
    with ThreadPoolExecutor(8) as threads:
        grades = threads.map(lambda n: grader.grade([(f"|-{n}|", "3")])[0], range(8))
    assert list(grades) == [Grade.CORRECT if n == 3 else Grade.WRONG for n in range(8)]


def test_an_endless_answer_is_given_up_and_leaves_nothing_behind(capfd):
    before = set(active_children())
    with Grader(time_limit=1) as grader:
        assert grader.grade([(TOWER, "3"), (ALGEBRA, "3")]) == [Grade.UNDECIDED, Grade.CORRECT]
    assert set(active_children()) == before
    assert capfd.readouterr() == ("", "")


def test_time_spent_waiting_for_a_core_does_not_count():
    with Grader(time_limit=1, processes=1) as grader:
        before = set(active_children())
        grader.grade([(ALGEBRA, "3")])
        [worker] = (psutil.Process(child.pid) for child in set(active_children()) - before)
        worker.suspend()
        resuming = threading.Timer(1.5, worker.resume)
        resuming.start()
        assert grader.grade([("|-4|", "4")]) == [Grade.CORRECT]
        resuming.join()


def test_hard_answers_are_shared_among_workers():
    before = set(active_children())
    with Grader(processes=2) as grader:
        grades = grader.grade([(f"|-{n}|", "3") for n in range(9)])
        assert len(set(active_children()) - before) == 2
    assert grades == [Grade.CORRECT if n == 3 else Grade.WRONG for n in range(9)]


def test_plain_answers_need_no_process_and_no_sympy():
    script = """
import multiprocessing, sys
from rewardmodel.grading import Grader
with Grader() as grader:
    print(*grader.grade([("1/2", "0.5"), ("x+1", "x + 1"), ("2cm", "3")]))
    print("sympy" in sys.modules or "pint" in sys.modules, multiprocessing.active_children())
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert output.splitlines() == ["correct correct wrong", "False []"]


@pytest.mark.slow
def test_a_busy_worker_ends_when_its_parent_is_killed():
    script = f"""
import threading
from rewardmodel.grading import Grader
with Grader(time_limit=3) as grader:
    grader.grade([({ALGEBRA!r}, "3")])
    threading.Timer(1, print).start()
    grader.grade([({TOWER!r}, "3")])
"""
    with subprocess.Popen([sys.executable, "-u", "-c", script], cwd=ROOT, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    assert children
    _, alive = psutil.wait_procs(children, timeout=20)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_grades_agree_with_the_publisher_of_gsm8k(grader):
    lines = shared_data("samples/gsm8k_4_each.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    grades = grader.grade([(final_answer(row["completion"]), row["answer"]) for row in rows])
    agreed = [(g is Grade.CORRECT) == row["published_correct"] for g, row in zip(grades, rows, strict=True)]
    assert sum(agreed) / len(rows) >= 0.995


def test_a_product_of_n_terms_is_graded_and_a_repeated_pair_only_once(monkeypatch):
    pairs = [
        (r"\frac{\prod_{k=1}^n (4k^2 + 4k + 1)}{\prod_{k=1}^n (2k^2 + 2k + 1)}", "8n^2 + 1"),
        ("|x| + |x|", "2|x|"),
    ]
    with Grader() as grader:
        assert grader.grade(pairs) == [Grade.WRONG, Grade.CORRECT]
        monkeypatch.setattr("rewardmodel.grading.grader.read_answer", None)
        assert grader.grade(pairs[::-1]) == [Grade.CORRECT, Grade.WRONG]
