"""Evaluates short formulas in LaTeX or plain text, by recursive descent and never with `eval`."""

import cmath
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

Number = Fraction | float
Point = Mapping[str, Fraction | float | complex]
# A part of a formula, as a function of its variables.
_Term = Callable[[Point], Any]

MAX_LENGTH = 300
MAX_POWER_BITS = 2000
MAX_FACTORIAL = 300
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\left|\\right|\\[,;!]|\\ ", " "),
        (r"\\times|\\cdot(?!s)|[×·⋅]", "*"),
        (r"\\div|÷", "/"),
        (r"[−–]", "-"),
        (r"π", r"\\pi "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\frac ?(\d)(\d)", r"\\frac{\1}{\2}"),
        (r"\\sqrt ?(\d)(?!\d)", r"\\sqrt{\1}"),
        # Mixed numbers.
        (r"(?<![\d.^])(\d+) ?\\frac\{(\d+)\}\{(\d+)\}", r"(\1+\2/\3)"),
        (r"(?<![\d./^])(\d+) (\d+)/(\d+)", r"(\1+\2/\3)"),
    )
]
_ARITHMETIC = re.compile(
    r"(?:\\(?:left|right|times|cdot|div|pi|[dt]?frac|sqrt|[,;! ])|[a-z](?![a-z])"
    r"|[-+*/^(){}.\d\s×·⋅÷−–π])*+"
)
_NAME = re.compile(
    r"(?:[A-Za-z]|\\(?:alpha|beta|[Gg]amma|[Dd]elta|epsilon|[Tt]heta|[Ll]ambda|mu|rho|sigma|tau|phi|[Oo]mega)"
    r"(?![A-Za-z]))(?:_\{\w+\})?"
)
_TOKEN = re.compile(rf"\d+\.\d+|\.?\d+|{_NAME.pattern}|\\[A-Za-z]+|\S")
_CLOSERS = {"(": ")", "{": "}", "[": "]"}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_TRIGONOMETRY: dict[str, Callable[[Any], float]] = {
    r"\sin": math.sin,
    r"\cos": math.cos,
    r"\tan": math.tan,
    r"\cot": lambda x: 1 / math.tan(x),
    r"\sec": lambda x: 1 / math.cos(x),
    r"\csc": lambda x: 1 / math.sin(x),
}
_FUNCTIONS = {**_TRIGONOMETRY, r"\ln": math.log, r"\log": math.log10, r"\exp": math.exp}


class Formula(NamedTuple):
    term: _Term
    variables: frozenset[str]

    def at(self, point: Point) -> Any:
        """The value, exact while it is rational. None where it is undefined or too large."""
        try:
            value = self.term(point)
            return value if cmath.isfinite(value) else None
        except (ArithmeticError, KeyError, TypeError, ValueError):
            return None


@lru_cache(maxsize=4096)
def parse(formula: str) -> Formula | None:
    """Read arithmetic, roots, factorials, trigonometry and logarithms. None for anything else."""
    if len(formula) > MAX_LENGTH:
        return None
    for pattern, replacement in _REWRITES:
        formula = pattern.sub(replacement, formula)
    parser = _Parser(formula)
    try:
        term = parser.sum()
        parser.expect("")
    except (ValueError, RecursionError):
        return None
    return Formula(term, frozenset(parser.variables))


def evaluate(formula: str, variables: Point | None = None) -> Number | None:
    """The formula's value, exact unless it has a root or π. None if it is more than arithmetic."""
    parsed = _parse_arithmetic(formula)
    return parsed.at(variables or {}) if parsed else None


def free_variables(formula: str) -> set[str]:
    parsed = _parse_arithmetic(formula)
    return set(parsed.variables) if parsed else set()


def probe_point(names: set[str], number: int = 0) -> dict[str, Fraction]:
    """The `number`-th assignment of values to variables, at which unequal formulas are unlikely to agree."""
    return {
        name: Fraction(pow(37 + 13 * i, 3 + 2 * number, 211), 101) for i, name in enumerate(sorted(names))
    }


def _parse_arithmetic(formula: str) -> Formula | None:
    """In running text, letters side by side are a word and `!` ends a sentence, so less is a formula."""
    return parse(formula) if _ARITHMETIC.fullmatch(formula) else None


class _Parser:
    """One method for each level of precedence. Each raises ValueError on what it cannot read."""

    def __init__(self, formula: str) -> None:
        self.tokens = ["", *reversed(_TOKEN.findall(formula))]
        self.last = ""
        self.variables: set[str] = set()
        self.in_angle = False

    def take(self, *wanted: str) -> str:
        if self.tokens[-1] in wanted and self.tokens[-1]:
            self.last = self.tokens.pop()
            return self.last
        return ""

    def expect(self, token: str) -> None:
        if self.tokens[-1] != token:
            raise ValueError
        self.take(token)

    def sum(self) -> _Term:
        term = self.product()
        while sign := self.take("+", "-"):
            term = _apply(_OPERATORS[sign], term, self.product())
        return term

    def product(self) -> _Term:
        term = self.signed()
        while True:
            if sign := self.take("*", "/"):
                term = _apply(_OPERATORS[sign], term, self.signed())
            elif self.factor_follows():
                term = _apply(operator.mul, term, self.power())
            else:
                return term

    def factor_follows(self) -> bool:
        token = self.tokens[-1]
        # Neither `2 3` nor `x2` is a product.
        if token[-1:].isdecimal():
            return self.last in (")", "}")
        return token[:1].isalpha() or token[:1] in ("\\", "(")

    def signed(self) -> _Term:
        if sign := self.take("+", "-"):
            return _apply(operator.neg if sign == "-" else operator.pos, self.signed())
        return self.power()

    def power(self) -> _Term:
        term = self.atom()
        if self.take("!"):
            term = _apply(_factorial, term)
        # Elsewhere the sign is only a unit.
        if self.take("°") and self.in_angle:
            term = _apply(math.radians, term)
        return _apply(_power, term, self.signed()) if self.take("^") else term

    def group(self, opener: str = "{") -> _Term:
        self.expect(opener)
        term = self.sum()
        self.expect(_CLOSERS[opener])
        return term

    def atom(self) -> _Term:
        if self.tokens[-1] in _CLOSERS:
            return self.group(self.tokens[-1])
        token = self.take(self.tokens[-1])
        if _NAME.fullmatch(token):
            self.variables.add(token)
            return operator.itemgetter(token)
        if token in _FUNCTIONS:
            return self.function(token)
        match token:
            case r"\pi":
                return _constant(math.pi)
            case r"\frac":
                return _apply(operator.truediv, self.group(), self.group())
            case r"\sqrt":
                degree = self.group("[") if self.tokens[-1] == "[" else _constant(2)
                return _apply(_root, self.group(), degree)
        return _constant(Fraction(token))

    def function(self, name: str) -> _Term:
        base = self.group() if name == r"\log" and self.take("_") else None
        exponent = self.atom() if self.take("^") else _constant(Fraction(1))
        outside, self.in_angle = self.in_angle, name in _TRIGONOMETRY
        if self.tokens[-1] in ("(", "{"):
            argument = self.atom()
        else:
            argument = self.power()
            while self.factor_follows() and self.tokens[-1] not in (*_FUNCTIONS, "("):
                argument = _apply(operator.mul, argument, self.power())
            if self.tokens[-1] == "/":
                raise ValueError  # `\sin x/2` can be read in two ways.
        self.in_angle = outside
        value = _apply(math.log, argument, base) if base else _apply(_FUNCTIONS[name], argument)
        return _apply(_power_of_function, value, exponent)


def _constant(value: Any) -> _Term:
    return lambda point: value


def _apply(function: Callable[..., Any], *terms: _Term) -> _Term:
    return lambda point: function(*[term(point) for term in terms])


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, complex) or isinstance(exponent, complex):
        return complex(base) ** complex(exponent)
    if not (isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1):
        return math.pow(base, exponent)
    if abs(exponent) * max(base.numerator.bit_length(), base.denominator.bit_length()) > MAX_POWER_BITS:
        raise OverflowError
    return base**exponent.numerator


def _power_of_function(value: float, exponent: Any) -> float:
    if exponent < 0:
        raise ValueError  # `\sin^{-1}` is the inverse.
    return math.pow(value, exponent)


def _root(value: Any, degree: Any) -> float:
    return -_root(-value, degree) if value < 0 and degree % 2 == 1 else math.pow(value, 1 / degree)


def _factorial(value: Any) -> Fraction:
    if value != int(value) or value > MAX_FACTORIAL:
        raise ValueError
    return Fraction(math.factorial(int(value)))
