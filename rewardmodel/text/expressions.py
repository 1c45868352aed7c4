"""Evaluates short formulas in LaTeX or plain text, by walking a syntax tree and never with `eval`."""

import ast
import math
import operator
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

Number = Fraction | float

MAX_LENGTH = 300
MAX_POWER_BITS = 2000
_GROUP = r"\{([^{}]*)\}"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\left|\\right|\\[,;!]|\\ ", " "),
        (r"\\times|\\cdot(?!s)|[×·⋅]", "*"),
        (r"\\div|÷", "/"),
        (r"[−–]", "-"),
        (r"\\pi(?![a-z])|π", " PI "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\frac ?(\d)(\d)", r"\\frac{\1}{\2}"),
        (r"\\sqrt ?(\d)(?!\d)", r"\\sqrt{\1}"),
        # Mixed numbers.
        (r"(?<![\d.^])(\d+) ?\\frac\{(\d+)\}\{(\d+)\}", r"(\1+\2/\3)"),
        (r"(?<![\d./^])(\d+) (\d+)/(\d+)", r"(\1+\2/\3)"),
    )
]
_INNERMOST = [
    (re.compile(rf"\\frac ?{_GROUP} ?{_GROUP}"), r"((\1)/(\2))"),
    (re.compile(rf"\\sqrt ?{_GROUP}"), r"((\1)^(1/2))"),
    (re.compile(rf"\^ ?{_GROUP}"), r"^(\1)"),
]
_TOKEN = re.compile(r"\s*(\d+\.\d+|\.?\d+|PI|[a-z](?![a-z])|[-+*/^()])")
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def evaluate(formula: str, variables: Mapping[str, Fraction] | None = None) -> Number | None:
    """The formula's value, exact unless it has a root or π. None if it is more than arithmetic."""
    tree = _parse(formula)
    try:
        result = None if tree is None else _walk(tree, variables or {})
        return result if result is None or math.isfinite(result) else None
    except (ArithmeticError, KeyError, ValueError):
        return None


def free_variables(formula: str) -> set[str]:
    tree = _parse(formula)
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {"PI"} if tree else set()


def probe_point(names: set[str], number: int = 0) -> dict[str, Fraction]:
    """The `number`-th assignment of values to variables, at which unequal formulas are unlikely to agree."""
    return {
        name: Fraction(pow(37 + 13 * i, 3 + 2 * number, 211), 101) for i, name in enumerate(sorted(names))
    }


@lru_cache(maxsize=4096)
def _parse(formula: str) -> ast.expr | None:
    if len(formula) > MAX_LENGTH:
        return None
    for pattern, replacement in _REWRITES:
        formula = pattern.sub(replacement, formula)
    changes = 1
    while changes:
        changes = 0
        for pattern, replacement in _INNERMOST:
            formula, count = pattern.subn(replacement, formula)
            changes += count
    tokens = _TOKEN.findall(formula)
    if "".join(tokens) != "".join(formula.split()):
        return None
    source = []
    for before, token in zip(["(", *tokens], tokens, strict=False):
        is_number = token[-1].isdecimal()
        if (before[-1].isalnum() or before == ")") and (token[-1].isalnum() or token == "("):
            if is_number and before != ")":
                return None
            source.append("*")
        # As text, so that a decimal stays exact.
        source.append(repr(token) if is_number else "**" if token == "^" else token)
    try:
        return ast.parse(" ".join(source), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        return None


def _walk(node: ast.expr, variables: Mapping[str, Fraction]) -> Number:
    match node:
        case ast.Constant(value=str(digits)):
            return Fraction(digits)
        case ast.Name(id=name):
            return math.pi if name == "PI" else variables[name]
        case ast.UnaryOp(op=sign, operand=operand):
            return _walk(operand, variables) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return _power(_walk(left, variables), _walk(right, variables))
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_walk(left, variables), _walk(right, variables))
    raise ValueError


def _power(base: Number, exponent: Number) -> Number:
    if not (isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1):
        return math.pow(base, exponent)
    if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > MAX_POWER_BITS:
        raise OverflowError
    return base**exponent.numerator
