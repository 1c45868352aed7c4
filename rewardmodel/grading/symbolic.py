"""Compares answers by algebra, with math-verify. This can run without end, so only a worker imports it."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import sympy
from latex2sympy2_extended import NormalizationConfig, latex2sympy, normalize_latex
from latex2sympy2_extended.latex2sympy2 import ConversionConfig
from math_verify import verify
from math_verify.grader import should_treat_as_complex

from rewardmodel.core.records import Grade
from rewardmodel.grading.notation import TRIGONOMETRY, WORD, read_number
from rewardmodel.grading.values import compare_numbers

# Units are gone already. math-verify's own rule for them would read `5m` and `5` as the same.
_NORMALIZATION = NormalizationConfig(
    basic_latex=True, units=False, malformed_operators=True, nits=False, boxed="none", equations=False
)
_DEGREES_OF_ARC = re.compile(rf"({TRIGONOMETRY}) ?(\()?([\d.]+)°(?(2)\))")
_BARE_ARGUMENT = re.compile(rf"({TRIGONOMETRY}) ?(\d*[a-z]|\\theta|\\alpha)(?= ?(?:\\cdot|\\times|\*|/))")
_KEEP_CASE = ConversionConfig(lowercase_symbols=False)
_DIGITS = 300
_verify = partial(verify, allow_set_relation_comp=True, timeout_seconds=None, raise_on_error=True)


def warm_up() -> None:
    """Build the parser's tables, which would otherwise count against the first answer's time."""
    compare_symbolically(r"\frac{x}{\sqrt{2}}", "x+1")


def compare_symbolically(given: str, reference: str) -> Grade:
    try:
        return _compare(given, reference)
    except Exception:  # The parser and sympy raise every kind of error on what they cannot handle.
        return Grade.UNDECIDED


def _compare(given: str, reference: str) -> Grade:
    value, expected = _parse(given), _parse(reference)
    if _is_real(value) and _is_real(expected):
        if _is_zero(value.doit() - expected.doit()):
            return Grade.CORRECT
        return compare_numbers(given, reference, _as_fraction(value), _as_fraction(expected))
    if not _differ_at_a_point(value, expected) and _verify(expected, value):
        # math-verify takes any difference below 1e-15 or so for none, which says nothing of tiny numbers.
        same = sorted(_tiny_numbers(value)) == sorted(_tiny_numbers(expected))
        return Grade.CORRECT if same else Grade.WRONG
    return Grade.UNDECIDED if _may_be_misread(given) or _may_be_misread(reference) else Grade.WRONG


@lru_cache(maxsize=1024)
def _parse(latex: str) -> Any:
    """Parse with the LaTeX grammar alone, since math-verify's parser of plain expressions calls `eval`."""
    if (number := read_number(latex)) is not None:
        return sympy.Rational(number)
    latex = _DEGREES_OF_ARC.sub(r"\1(\\frac{\3\\pi}{180})", latex).replace("°", "")
    # The grammar would read `\sin x \cdot \cos x` as the sine of a product.
    latex = _BARE_ARGUMENT.sub(r"\1(\2)", latex)
    latex = normalize_latex(latex, _NORMALIZATION)
    # As exact fractions, decimals escape math-verify's rounding to six places.
    latex = re.sub(
        r"\d*\.\d+", lambda x: r"(\frac{{{}}}{{{}}})".format(*Fraction(x[0]).as_integer_ratio()), latex
    )
    is_real = not should_treat_as_complex(latex)
    parsed = latex2sympy(latex, is_real=is_real, normalization_config=None, conversion_config=_KEEP_CASE)
    # math-verify ignores the case of some names, so no two may differ in case alone.
    capitals = (s for s in parsed.atoms(sympy.Symbol) if s.name != s.name.lower())
    return parsed.xreplace(
        {s: sympy.Symbol(f"capital {s.name.encode().hex()}", real=is_real) for s in capitals}
    )


def _differ_at_a_point(value: Any, expected: Any) -> bool:
    """Whether two expressions differ at a test point, which finds most wrong answers without simplifying."""
    pair = value, expected
    if not all(isinstance(side, sympy.Expr) and not side.is_Symbol for side in pair):
        return False
    symbols = value.free_symbols | expected.free_symbols
    names = sorted({str(symbol) for symbol in symbols})
    point = {symbol: sympy.Rational(37 + 13 * names.index(str(symbol)), 101) for symbol in symbols}
    # A sum or a product of n terms has a value only where n is whole.
    limits = [
        limit for side in pair for series in side.atoms(sympy.Sum, sympy.Product) for limit in series.limits
    ]
    counts = {str(symbol) for limit in limits for symbol in limit.free_symbols}
    whole = {symbol: 5 + 2 * names.index(str(symbol)) for symbol in symbols if str(symbol) in counts}
    first, second = (side.subs(whole).evalf(30, subs=point) for side in pair)
    gap = abs(first - second).evalf()
    return bool(gap.is_Float and gap > 1e-9 * (1 + abs(second)))


def _may_be_misread(latex: str) -> bool:
    """Whether the parser may misread the answer: words as products, or "x < 1 or x > 3" as a set."""
    latex = re.sub(r"\\(?:begin|end)\{\w+\}", "", latex)
    return bool(
        WORD.search(latex) or r"\text" in latex or (re.search(r"[<>]|\\[lg]eq?\b", latex) and "," in latex)
    )


def _is_number(expression: Any) -> bool:
    return isinstance(expression, sympy.Expr) and bool(expression.is_number)


def _is_real(expression: Any) -> bool:
    if not _is_number(expression):
        return False
    number = expression.doit()
    return bool(number.is_Rational or number.evalf().is_Float)


def _is_zero(number: Any) -> bool:
    """Whether a number is zero, or cancels to hundreds of digits, as (√2 + 1)(√2 - 1) - 1 does."""
    try:
        return bool(number.evalf(strict=True, maxn=_DIGITS).is_zero)
    except sympy.PrecisionExhausted:
        return True


def _as_fraction(number: Any) -> Fraction:
    number = number.doit()
    rational = number if number.is_Rational else sympy.Rational(number.evalf(_DIGITS))
    return Fraction(rational.p, rational.q)


def _tiny_numbers(expression: Any) -> Iterator[str]:
    if _is_number(expression) and 0 < abs(expression.doit().evalf(chop=False)) < 1e-9:
        yield str(abs(expression.doit().evalf(12)))
        return
    for part in expression if isinstance(expression, sympy.MatrixBase) else expression.args:
        yield from _tiny_numbers(part)
