"""The comparisons that need no algebra: equal text, numbers, choices, words and units."""

import re
from fractions import Fraction

from rewardmodel.core.records import Grade
from rewardmodel.grading.notation import WORD, Answer, known_units, read_answer, read_number
from rewardmodel.grading.numeric import compare_by_value

LONGEST_ANSWER = 2000
_CHOICE = re.compile(r"\(?([A-J])\)?|\(([a-j])\)|\(?([A-J])\)[ :.]+[^()]+")
_WORDS = re.compile(r"[^\W\d_]++(?:[ '-]++[^\W\d_]++)*+")


def compare_plainly(given: Answer, reference: Answer) -> Grade | None:
    """Grade by text, number, multiple-choice letter or numeric value. None if it needs symbolic algebra."""
    numbers = read_number(given.latex), read_number(reference.latex)
    if numbers[0] is not None and numbers[1] is not None:
        return compare_numbers(given, reference, numbers[0], numbers[1])
    if _without_spaces(given.latex) == _without_spaces(reference.latex):
        return Grade.CORRECT
    choices = _choice(given), _choice(reference)
    if all(choices):
        return _grade(choices[0] == choices[1])
    if any(choices) and numbers != (None, None):
        return Grade.UNDECIDED  # The number may be what that choice says.
    if _is_words(given) or _is_words(reference):
        return _compare_words(given.latex.casefold(), reference.latex.casefold())
    same_unit = "%" not in (given.unit, reference.unit) or given.unit == reference.unit
    return compare_by_value(given.latex, reference.latex) if same_unit else None


def compare_numbers(given: Answer, reference: Answer, number: Fraction, expected: Fraction) -> Grade:
    """Grade two numbers by exact equality. 50% matches both 50 and 0.5, and a rounding is undecided."""
    if number == expected:
        return Grade.CORRECT
    if given.unit == "%" and not reference.unit:
        return _grade(number / 100 == expected)
    if reference.unit == "%" and not given.unit:
        return _grade(number == expected / 100)
    if _is_rounding(given.latex, expected, reference.latex) or _is_rounding(
        reference.latex, number, given.latex
    ):
        return Grade.UNDECIDED
    return Grade.WRONG


def with_units(grade: Grade, given: Answer, reference: Answer) -> Grade:
    """Adjust a grade that ignored the units. A unit may be left out, but `5 cm` is not `5 m`."""
    if grade is Grade.WRONG and (_may_be_converted(given, reference) or _may_be_converted(reference, given)):
        return Grade.UNDECIDED
    if all(a == b for a, b in zip(known_units(given.unit), known_units(reference.unit), strict=False)):
        return grade
    # Unequal values may be equal after a conversion.
    return Grade.WRONG if grade is Grade.CORRECT else Grade.UNDECIDED


def _may_be_converted(answer: Answer, other: Answer) -> bool:
    """Whether `answer` may be `other` in another unit, as `75 cents` is `$0.75` and `30°` is π/6."""
    number, theirs = read_number(answer.latex), read_number(other.latex)
    if joined := re.fullmatch(r"([\d.]+) ?[mghsl]", answer.latex):
        return theirs is not None and read_number(joined[1]) == theirs
    if answer.unit.startswith("cent") and number is not None:
        return number / 100 == theirs
    return answer.unit == "°" and not other.unit and r"\pi" in other.latex


def vote_key(text: str | None) -> str | None:
    """The normalized answer by which majority voting groups solutions, or None if there is no answer."""
    answer = read_answer(text) if text and len(text) <= LONGEST_ANSWER else None
    if answer is None:
        return None
    if (number := read_number(answer.latex)) is not None:
        return f"{number.numerator:x}/{number.denominator:x}"
    return _choice(answer) or (
        answer.latex.casefold() if _is_words(answer) else _without_spaces(answer.latex)
    )


def _is_rounding(decimal: str, exact: Fraction, exact_latex: str) -> bool:
    """Whether `decimal` is a fraction or a root to three or more figures, which some problems accept."""
    match = re.fullmatch(r"-?(\d*)\.(\d{2,})", decimal, re.ASCII)
    if not match or len((match[1] + match[2]).lstrip("0")) < 3 or re.fullmatch(r"[-\d,.]+", exact_latex):
        return False
    return abs(Fraction(decimal) - exact) * 10 ** len(match[2]) <= Fraction(1, 2)


def _without_spaces(latex: str) -> str:
    """The text without spaces, except those between digits: `1 1/2` is not `11/2`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", latex)


def _choice(answer: Answer) -> str | None:
    match = _CHOICE.fullmatch(answer.latex)
    return "".join(match.groups("")).upper() if match else None


def _is_words(answer: Answer) -> bool:
    """Whether the answer is words, such as `east`, and not a product of variables, such as `xy`."""
    if not _WORDS.fullmatch(answer.latex):
        return False
    return answer.is_text or bool(WORD.search(answer.latex))


def _compare_words(given: str, reference: str) -> Grade:
    """Grade a worded answer. Two different words are wrong, but two phrases may mean the same."""
    if given == reference:
        return Grade.CORRECT
    return Grade.WRONG if given.isalpha() and reference.isalpha() else Grade.UNDECIDED


def _grade(equal: bool) -> Grade:
    return Grade.CORRECT if equal else Grade.WRONG
