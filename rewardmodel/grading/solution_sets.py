"""Compares unions of intervals, and equations of lines and curves, by trying points in them."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from rewardmodel.core.records import Grade
from rewardmodel.grading.reading import split
from rewardmodel.grading.structures import Shape, read_structure
from rewardmodel.grading.values import constant, grade_of
from rewardmodel.text.expressions import parse, probe_point

_INFINITIES = {r"\infty": math.inf, r"-\infty": -math.inf}


class _Interval(NamedTuple):
    low: Any
    high: Any
    brackets: str

    def holds(self, x: Any) -> bool:
        at_closed_end = (x == self.low and self.brackets[0] == "[") or (
            x == self.high and self.brackets[1] == "]"
        )
        return self.low < x < self.high or (at_closed_end and self.low <= self.high)


def compare_unions(given: str, reference: str) -> Grade | None:
    """Unions are equal if they agree at every end and between every two. None unless ends are rational."""
    ours, theirs = _intervals(given), _intervals(reference)
    if not (ours and theirs):
        return None
    ends = sorted(
        {end for low, high, _ in ours + theirs for end in (low, high) if abs(end) != math.inf} | {0}
    )
    points = [ends[0] - 1, *ends, *(Fraction(a + b, 2) for a, b in pairwise(ends)), ends[-1] + 1]
    return grade_of(all(any(i.holds(x) for i in ours) == any(i.holds(x) for i in theirs) for x in points))


def compare_equations(given: str, reference: str) -> Grade | None:
    """An equation equals its multiples, and a linear one equals nothing else that is linear."""
    sides = [split(equation, "=") for equation in (given, reference)]
    formulas = [parse("{} - ({})".format(*pair)) if len(pair) == 2 else None for pair in sides]
    first, second = formulas
    if not (first and second) or len(names := set(first.variables | second.variables)) < 2:
        return None
    points = [probe_point(names, i) for i in range(4)]
    points.append({name: (points[0][name] + points[1][name]) / 2 for name in names})
    ours, theirs = ([formula.at(point) for point in points] for formula in (first, second))
    if not all(isinstance(value, Fraction) and value for value in ours + theirs):
        return None
    if len({a / b for a, b in zip(ours, theirs, strict=True)}) == 1:
        return Grade.CORRECT
    return Grade.WRONG if all(2 * values[-1] == values[0] + values[1] for values in (ours, theirs)) else None


def _intervals(latex: str) -> list[_Interval] | None:
    intervals = []
    for piece in map(read_structure, split(latex, r"\cup")):
        values = [_INFINITIES.get(part.replace(" ", ""), constant(part)) for part in piece.parts]
        if not all(isinstance(value, Fraction) or value in _INFINITIES.values() for value in values):
            return None
        if piece.form == "set":
            intervals += [_Interval(value, value, "[]") for value in values]
        elif piece.shape is Shape.BRACKETS and len(values) == 2:
            intervals.append(_Interval(values[0], values[1], str(piece.form)))
        else:
            return None
    return intervals
