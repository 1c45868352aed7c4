"""Compares formulas, tuples, intervals and matrices numerically, which is far faster than by algebra."""

import re
from fractions import Fraction
from typing import Any

from rewardmodel.core.records import Grade
from rewardmodel.text.expressions import evaluate, free_variables, probe_point

_BRACKETED = re.compile(r"[(\[]([^()\[\]]+,[^()\[\]]+)[)\]]")
_SOLVED = re.compile(r"([a-z]) ?=([^=]+)")
_MATRIX = re.compile(r"\\begin\{[pb]matrix\}(.*)\\end\{[pb]matrix\}")
_ROW_END = re.compile(r"\\\\")
_LINEAR_IN_I = re.compile(r"[-+\d ]*i[-+\d ]*")
# Values differ if they are further apart than both, which no rounding or floating-point error explains.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.02, 1e-6


def compare_by_value(given: str, reference: str) -> Grade | None:
    """Grade by evaluating both answers at a few points. None if that does not settle it."""
    (ours, our_parts), (theirs, their_parts) = _parts(given), _parts(reference)
    if ours != theirs or len(our_parts) != len(their_parts):
        return None
    grades = {_compare(a.strip(), b.strip(), bool(ours)) for a, b in zip(our_parts, their_parts, strict=True)}
    if Grade.WRONG in grades:
        return Grade.WRONG
    # Whether `[1, 2]` may stand for `(1, 2)` is left to algebra.
    same_brackets = ours != "brackets" or (given[0], given[-1]) == (reference[0], reference[-1])
    return Grade.CORRECT if None not in grades and same_brackets else None


def _parts(latex: str) -> tuple[object, list[str]]:
    """The structure of a matrix, tuple or equation, and its elements. A single formula has no structure."""
    if matrix := _MATRIX.fullmatch(latex):
        rows = [row.split("&") for row in _ROW_END.split(matrix[1]) if row.strip()]
        return list(map(len, rows)), [cell for row in rows for cell in row]
    # A comma between digits may also separate thousands.
    if (brackets := _BRACKETED.fullmatch(latex)) and not re.search(r"\d,\d{3}", latex):
        return "brackets", brackets[1].split(",")
    if (equation := _SOLVED.fullmatch(latex)) and equation[1] not in equation[2]:
        return f"{equation[1]} =", [equation[2]]
    return None, [latex]


def _compare(given: str, reference: str, is_part: bool) -> Grade | None:
    if given == reference:
        return Grade.CORRECT
    if any(
        a.lstrip("-") == r"\infty" and evaluate(b) is not None
        for a, b in ((given, reference), (reference, given))
    ):
        return Grade.WRONG
    names = free_variables(given) | free_variables(reference)
    # A letter alone may be a choice or a name.
    if not is_part and names & {given, reference}:
        return None
    pairs = [
        (evaluate(given, at), evaluate(reference, at))
        for at in (probe_point(names, i) for i in range(3 if names else 1))
    ]
    values: list[tuple[Any, Any]] = [(a, b) for a, b in pairs if a is not None and b is not None]
    if len(values) < len(pairs):
        return None
    if all(isinstance(a, Fraction) and isinstance(b, Fraction) and a == b for a, b in values):
        return Grade.CORRECT
    # Roots agree in floats only to a point, and not at all for the negative values that are never tried.
    if not names and "." not in given + reference and all(_is_same(a, b) for a, b in values):
        return Grade.CORRECT
    # `e` and `i` are constants, which only a sum such as 3 + 2i may treat as variables.
    sides = (side for side in (given, reference) if free_variables(side) & {"e", "i"})
    if all(map(_LINEAR_IN_I.fullmatch, sides)) and any(
        abs(a - b) > _RELATIVE_TOLERANCE * max(abs(a), abs(b)) + _ABSOLUTE_TOLERANCE for a, b in values
    ):
        return Grade.WRONG
    return None


def _is_same(first: Fraction | float, second: Fraction | float) -> bool:
    if not (isinstance(first, float) and isinstance(second, float)):
        return False
    return _ABSOLUTE_TOLERANCE < abs(first) < 1 / _ABSOLUTE_TOLERANCE and abs(first - second) < 1e-14 * abs(
        first
    )
