import json
import re
import shutil
import sys
from fractions import Fraction
from unittest.mock import Mock

import pytest

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, first_error
from rewardmodel.generators.interface import Reply
from rewardmodel.labelers import arithmetic, code, judge, rollouts, teacher
from rewardmodel.text.expressions import evaluate
from tests.needs import ROOT, missing, shared_data


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (r"\frac{3}{4} \times 2^{3}", 6),
        ("2 1/2 + .1", Fraction(13, 5)),
        ("-2^2(1 + 1)", -8),
        (r"\sqrt{16}", 4),
        *(
            (text, None)
            for text in ("7^7^7^7", "1/0", "2 3", "x", "__import__('os')", "(" * 200 + "1", "(-8)^0.5")
        ),
    ],
)
def test_a_formula_has_a_value_only_if_it_is_plain_arithmetic(formula, expected):
    assert evaluate(formula) == expected


@pytest.mark.parametrize(
    "step",
    [
        "So 6*7=48 in all.",
        "She has <<3*4=13>>13 pens",
        r"We get \(\frac{1}{2} + \frac{1}{3} = \frac{2}{5}\).",
        "It costs $1,200 + $300 = $1,600.",
        "That is 3 x 4 = 14 eggs.",
        "So 10/3 = 3.43 each",
        "Expanding, $2(x + 3) = 2x + 5$.",
        "We have 2 + 3 = 5 + 1 = 7.",
        "So $x(x + 1) = x^2 + x + 1$.",
    ],
)
def test_arithmetic_finds_a_false_equality(step):
    assert arithmetic.ratings(["1 + 1 = 2", step, "1 + 1 = 3"]) == [None, -1]


@pytest.mark.parametrize(
    "step",
    [
        "So 10/3 = 3.33, and 2/3 = 0.67, and 17/5 = 3 remainder 2.",
        "That is 20/50 * 100 = 40%, or 2/5 = 40%, and 20% * 50 = 10.",
        "Half of 8 + 2 = 6, and 1 hour + 30 minutes = 90 minutes.",
        "So 1999 + 2 = 2000 approximately.",
        "Then 3 * 0.333 = 1.000, and 80 - 25% = 60, and 11 + 3 = 2 pm.",
        "Then 3 + 4 = 7 * 2 = 14.",
        r"So $2f(1) = f(2) - 2$ and $g\left(2\right)=2g(1)+1$.",
        "We solve $2x + 3 = 7$ and $y = 2x - 2$.",
        r"Then $7 \cdot 3 = 1 \pmod{10}$.",
        "That would give 1 + 1 = 3, a contradiction.",
        "It is 2 * 3 = 1 dozen - 6, or 1000 * 2000 = 2 million.",
        "At 3:30 + 15 = 3:45, or 6 / 1/2 = 12.",
        "```python\nx = 1 + 1 = 3\n```",
    ],
)
def test_arithmetic_abstains_on_what_may_be_right(step):
    assert arithmetic.ratings([step]) == [None]


def test_arithmetic_searches_a_long_step_once_and_not_for_each_equality(monkeypatch):
    roughly = Mock(wraps=arithmetic._ROUGHLY)
    monkeypatch.setattr(arithmetic, "_ROUGHLY", roughly)
    assert arithmetic.is_wrong("so 1+1=2, " * 50 + f"so 1+{'1' * 9000}=2, so 1+1=3")
    assert roughly.search.call_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mr-gsm8k/first_errors.json", "processbench/gsm8k.json"])
def test_arithmetics_errors_are_at_or_after_the_published_one(name):
    rows = json.loads(shared_data(name).read_text())
    found = [(first_error(arithmetic.ratings(row["steps"])), row["label"]) for row in rows]
    sound = [0 <= theirs <= ours for ours, theirs in found if ours is not None]
    assert len(sound) > 10
    assert sum(sound) >= 0.95 * len(sound)


def test_a_teacher_calls_a_step_wrong_above_one_chance_in_five():
    assert (teacher.ratings([0.81, 0.79, 0.1]), teacher.ratings([0.9])) == ([1, -1], [1])


def searched(steps, reaches):
    search, asked = rollouts.search(steps), []
    try:
        asked.append(next(search))
        while True:
            asked.append(search.send(reaches(asked[-1])))
    except StopIteration as end:
        return end.value, len(asked)


@pytest.mark.parametrize("error", range(16))
def test_the_search_halves_its_way_to_the_first_error(error):
    ratings, asked = searched(16, lambda kept: Grade.CORRECT if kept <= error else Grade.WRONG)
    assert (ratings, asked) == ([1] * error + [-1], 5 + (error == 0))


def test_rollouts_that_never_succeed_or_never_answer_decide_nothing():
    assert searched(4, lambda kept: Grade.WRONG)[0] == [None] * 4
    assert searched(4, {4: Grade.WRONG, 2: Grade.CORRECT, 3: Grade.UNDECIDED}.get)[0] == [1, 1, None, None]


@pytest.mark.parametrize(
    ("reply", "ratings"),
    [
        (Reply("The first wrong step is step 2."), [1, -1]),
        (Reply("<think>First wrong step: 1</think>first wrong step: NONE"), [1, 1, 1]),
        *(
            (Reply(text), None)
            for text in ("First wrong step: 4", "First wrong step: 0", "First wrong step: 1 or 2", "2")
        ),
        (Reply("First wrong step: -1"), [1, 1, 1]),
        (Reply("Let me find the first wrong step.\n\nStep 1: correct."), None),
        (Reply("First wrong step: 2", truncated=True), None),
    ],
)
def test_a_judges_verdict(reply, ratings):
    assert judge.ratings(reply, 3) == ratings


@pytest.fixture(scope="module")
def sandbox():
    """The command that the manual gives."""
    if not shutil.which("bwrap"):
        missing("needs bubblewrap")
    return code.Sandbox(
        re.search(r"STEPMARK_SANDBOX='(.*?)'", (ROOT / "docs/loop.md").read_text(), re.DOTALL)[1]
    )


def python(source, output=None):
    return f"```python\n{source}\n```" + (f"\n```output\n{output}\n```" if output else "")


@pytest.mark.parametrize(
    ("last", "rating"),
    [
        (python("print(x * 7)", "42"), None),
        (python("x * 7", "48"), -1),
        (python("print(y)"), -1),
        (python("import no_such_module"), None),
        (python("bytearray(10**10)", "1"), None),
        (python("while True: pass"), None),
    ],
)
def test_code_is_run_step_by_step(sandbox, monkeypatch, last, rating):
    monkeypatch.setattr(code, "SECONDS", 2)
    assert sandbox.ratings(["First:", python("x = 6\nprint(x)", "6"), last]) == [None, None, rating]


def test_the_sandbox_shows_code_none_of_our_files_keys_or_network(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("STAND_IN_KEY", "secret")
    seen = f"os.path.exists({str(tmp_path)!r}), 'STAND_IN_KEY' in os.environ, len(socket.if_nameindex())"
    step = python(f"import os, socket\nprint({seen})", "False False 1")
    assert (sandbox.ratings([step]), code.Sandbox(f"{sys.executable} -").ratings([step])) == ([None], [-1])


@pytest.mark.parametrize("command", ["/no/such/sandbox", "true"])
def test_a_broken_sandbox_is_refused_rather_than_blaming_the_steps(command):
    with pytest.raises(Refusal, match="sandbox command"):
        code.Sandbox(command)
