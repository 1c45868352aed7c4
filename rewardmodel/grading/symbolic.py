"""Compares answers by algebra, with math-verify. This can run without end, so only a worker imports it."""

from fractions import Fraction
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify

from rewardmodel.grading.notation import Answer
from rewardmodel.records import Grade


def warm_up() -> None:
    """Builds the parser's tables, which would otherwise count against the first answer's time."""
    compare_symbolically(Answer(r"\frac{x}{\sqrt{2}}"), Answer("x+1"))


def compare_symbolically(given: Answer, reference: Answer) -> Grade:
    try:
        value, expected = _parse(given), _parse(reference)
        return (
            Grade.CORRECT if verify(expected, value, timeout_seconds=None, float_rounding=30) else Grade.WRONG
        )
    except Exception:
        return Grade.UNDECIDED


def _parse(answer: Answer) -> Any:
    [expression] = parse(
        f"\\boxed{{{answer.latex}}}", [LatexExtractionConfig()], "no_fallback", "first_match", 0
    )
    return expression
