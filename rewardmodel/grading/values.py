"""Compares two single values: numbers, words, ratios and times, and formulas by their values at points."""

import math
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from rewardmodel.core.records import Grade
from rewardmodel.grading.notation import WORD, read_number
from rewardmodel.grading.reading import Answer, join_thousands, split
from rewardmodel.text.expressions import parse, probe_point

# Compares two formulas that nothing simpler could tell apart.
Algebra = Callable[[str, str], Grade]

_CONSTANTS: dict[str, Any] = {"e": math.e, "i": 1j}
_WORDS = re.compile(r"[^\W\d_]++(?:[ '-]++[^\W\d_]++)*+")
_TIME = re.compile(r"([01]?\d|2[0-4]):([0-5]\d)(?::[0-5]\d)?")
_INFINITY = re.compile(r"-? ?\\infty")
# No rounding explains a relative gap above the first, and no floating-point error one above the second.
_ROUNDING, _NOISE = 0.02, 1e-9


def grade_of(equal: bool) -> Grade:
    return Grade.CORRECT if equal else Grade.WRONG


def compare_values(given: Answer, reference: Answer, algebra: Algebra) -> Grade:
    ours, theirs = given.latex, reference.latex
    number, expected = read_number(ours), read_number(theirs)
    if number is not None and expected is not None:
        return compare_numbers(ours, theirs, number, expected)
    # `ABC` and `CBA` are one angle, but two rankings.
    if re.fullmatch(r"[A-Z]{3,}", ours) and sorted(ours) == sorted(theirs):
        return Grade.UNDECIDED
    if is_words(given) or is_words(reference):
        return _compare_words(ours, theirs)
    if len(split(ours, ":")) > 1 or len(split(theirs, ":")) > 1:
        return _compare_ratios(ours.replace(" ", ""), theirs.replace(" ", ""))
    grade = _compare_formulas(ours, theirs, algebra)
    # `X + 1` may well mean `x + 1`, but not where one answer has both letters.
    only_case = ours != theirs and without_spaces(ours).lower() == without_spaces(theirs).lower()
    if grade is Grade.WRONG and only_case and not (_has_both_cases(ours) or _has_both_cases(theirs)):
        return Grade.UNDECIDED
    return grade


def compare_numbers(given: str, reference: str, number: Fraction, expected: Fraction) -> Grade:
    """Grade two numbers by exact equality. A rounding is undecided."""
    if number == expected:
        return Grade.CORRECT
    rounded = _is_rounding(given, expected, reference) or _is_rounding(reference, number, given)
    return Grade.UNDECIDED if rounded else Grade.WRONG


def constant(latex: str) -> Any:
    """The value of a formula that has no variables, or else None."""
    if (number := read_number(latex)) is not None:
        return number
    formula = parse(join_thousands(latex))
    return formula.at(_CONSTANTS) if formula else None


def is_formula(latex: str) -> bool:
    """Whether the text is a single value that can be read here."""
    if read_number(latex) is not None or _INFINITY.fullmatch(latex):
        return True
    return parse(join_thousands(latex)) is not None and not WORD.search(latex)


def is_words(answer: Answer) -> bool:
    """Whether the answer is words, such as `east`, and not a product of variables, such as `xy`."""
    if not _WORDS.fullmatch(answer.latex):
        return False
    return answer.is_text or not answer.latex.isascii() or bool(WORD.search(answer.latex))


def without_spaces(latex: str) -> str:
    """The text without spaces, except those between digits: `1 1/2` is not `11/2`."""
    return re.sub(r"(?<!\d) | (?!\d)", "", latex)


def _compare_words(given: str, reference: str) -> Grade:
    """Two different words are wrong, but two phrases may mean the same. Case matters in `CO` and `Co`."""
    if given.casefold() == reference.casefold():
        is_word = re.search(r"[aeiouy]\w|\w\w[aeiouy]|^no$|[^\x00-\x7f]", given.casefold())
        return Grade.CORRECT if is_word else Grade.UNDECIDED
    return Grade.WRONG if given.isalpha() and reference.isalpha() else Grade.UNDECIDED


def _compare_ratios(given: str, reference: str) -> Grade:
    """`6:8` is the ratio `3:4`, but `2:30` may be a time, and is then not `1:15`."""
    ours, theirs = ([constant(part) for part in split(text, ":")] for text in (given, reference))
    if not (ours and theirs) or None in ours + theirs:
        return Grade.UNDECIDED
    if ours == theirs:
        return Grade.CORRECT
    times = [time for time in map(_TIME.fullmatch, (given, reference)) if time]
    # A fraction is a ratio of two.
    first, second = ([*terms, 1] if len(terms) == 1 else terms for terms in (ours, theirs))
    if len(first) == len(second) and all(
        _gap(a * d, b * c) < 1e-14
        for a, b in zip(first, second, strict=True)
        for c, d in zip(first, second, strict=True)
    ):
        in_lowest_terms = len(times) == 1 and math.gcd(int(times[0][1]), int(times[0][2])) == 1
        is_time = times and not in_lowest_terms
        return Grade.UNDECIDED if is_time or not (any(first) and any(second)) else Grade.CORRECT
    # 16:30 may be 4:30, and 4:30 may be 4.5 hours.
    hours = [terms[0] + (terms[1] / 60 if len(terms) > 1 else 0) for terms in (ours, theirs)]
    same_time = times and any(_gap(abs(hours[0] - hours[1]), gap) < _NOISE for gap in (0, 12))
    return Grade.UNDECIDED if same_time and ours[2:] in ([], [0]) else Grade.WRONG


def _compare_formulas(given: str, reference: str, algebra: Algebra) -> Grade:
    if is_formula(given) and is_formula(reference) and r"\infty" in given + reference:
        return Grade.WRONG
    if (grade := _compare_at_points(given, reference)) is Grade.CORRECT:
        return grade
    # A parser would read words as products.
    if WORD.search(re.sub(r"\\(?:begin|end)\{\w+\}", "", f"{given} {reference}")):
        return Grade.UNDECIDED
    return grade or algebra(given, reference)


def _compare_at_points(given: str, reference: str) -> Grade | None:
    """Grade by evaluating both at a few points, far faster than by algebra. None if that leaves doubt."""
    first, second = (parse(str(read_number(text) or join_thousands(text))) for text in (given, reference))
    if not (first and second):
        return None
    names = set(first.variables | second.variables) - set(_CONSTANTS)
    points = [{**probe_point(names, i), **_CONSTANTS} for i in range(3 if names else 1)]
    values = [(first.at(point), second.at(point)) for point in points]
    if any(None in pair for pair in values):
        return None
    if all(isinstance(value, Fraction) for pair in values for value in pair):
        if names:
            return grade_of(all(a == b for a, b in values))
        return compare_numbers(given, reference, *values[0])
    has_decimals = "." in given + reference
    if any(_gap(a, b) > (_ROUNDING if has_decimals else _NOISE) and abs(a - b) > 1e-6 for a, b in values):
        return Grade.WRONG
    # Roots agree in floats only to a point, and not at all for the negative values that are never tried.
    [(a, b), *_] = values
    inexact = not (isinstance(a, Fraction) or isinstance(b, Fraction) or names or has_decimals)
    return Grade.CORRECT if inexact and 1e-6 < abs(a) < 1e6 and _gap(a, b) < 1e-14 else None


def _gap(first: Any, second: Any) -> Any:
    return abs(first - second) / (max(abs(first), abs(second)) or 1)


def _has_both_cases(latex: str) -> bool:
    letters = set(re.findall(r"\\[A-Za-z]+|[A-Za-z]", latex))
    return len({letter.lower() for letter in letters}) < len(letters)


def _is_rounding(decimal: str, exact: Fraction, exact_latex: str) -> bool:
    """Whether `decimal` is a fraction or a root to three or more figures, which some problems accept."""
    match = re.fullmatch(r"-?(\d*)\.(\d{2,})", decimal, re.ASCII)
    if not match or len((match[1] + match[2]).lstrip("0")) < 3 or re.fullmatch(r"[-\d,.]+", exact_latex):
        return False
    return abs(Fraction(decimal) - exact) * 10 ** len(match[2]) <= Fraction(1, 2)
