"""Reads the shape of an answer: a list, a set, a tuple or interval, a union, a matrix or an equation."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from rewardmodel.grading.notation import without_text_commands
from rewardmodel.grading.reading import join_thousands, split
from rewardmodel.grading.values import constant


class Shape(Enum):
    VALUE = auto()
    LIST = auto()
    BRACKETS = auto()
    UNION = auto()
    MATRIX = auto()
    # An inequality, or an equation that is not solved.
    RELATION = auto()


class Structure(NamedTuple):
    """`form` must agree too: it holds the brackets, or the lengths of a matrix's rows."""

    shape: Shape
    parts: tuple[str, ...]
    form: object = None


_MATRIX = re.compile(r"\\begin\{[pb]matrix\}((?:(?!\\begin).)*)\\end\{[pb]matrix\}")
_BRACKETS = re.compile(r"([(\[]|\\langle|\\\{)(.*)([)\]]|\\rangle|\\\})")
_INEQUALITY = re.compile(r"[<>]|\\(?:[lgn]e(?:q(?:slant)?)?|[lg]t|mid)(?![a-z])")
_NAME = re.compile(
    r"(?:\\angle )?(\\?[A-Za-z]+(?: [a-z]{2,})*)(?:_\{.*\})?(?:\([^()]*\))?|\([a-z](?:, ?[a-z])+\)"
)


@lru_cache(maxsize=4096)
def read_structure(latex: str, thousands: bool = True) -> Structure:
    """With `thousands`, `1,200` is a number and not a list."""
    if _INEQUALITY.search(latex):
        return Structure(Shape.RELATION, (latex,))
    if items := _items(latex, thousands):
        return Structure(Shape.LIST, items)
    if "=" in latex:
        return Structure(Shape.RELATION, (latex,))
    if len(parts := split(latex, r"\cup")) > 1:
        return Structure(Shape.UNION, tuple(parts))
    if matrix := _MATRIX.fullmatch(latex):
        rows = [row.split("&") for row in matrix[1].split("\\\\") if row.strip()]
        return Structure(Shape.MATRIX, tuple(cell for row in rows for cell in row), tuple(map(len, rows)))
    if (brackets := _BRACKETS.fullmatch(latex)) and (parts := split(brackets[2], ",")):
        if brackets[1] == r"\{":
            return Structure(Shape.LIST, _items(brackets[2], thousands) or (brackets[2],), "set")
        if len(parts) > 1:
            # In `(1,200, 5)` the commas without a space separate thousands.
            parts = split(join_thousands(brackets[2]), ",") if ", " in latex else parts
            return Structure(Shape.BRACKETS, tuple(parts), brackets[1] + brackets[3])
    return Structure(Shape.VALUE, (latex,))


def read_equation(latex: str) -> tuple[str, str]:
    """The name and the value in `x = 2 + 3 = 5`. What is not solved for a name comes back whole."""
    sides = split(latex, "=") if "=" in latex else split(latex, r"\in")
    if len(sides) < 2 or _INEQUALITY.search(latex) or len(split(join_thousands(latex), ",")) > 1:
        return "", latex
    name, value = without_text_commands(sides[0]), sides[-1]
    if constant(name) is not None and name not in ("e", "i"):
        return "", value if constant(value) is not None else latex
    letters = re.sub(r"\\text\{[^{}]*\}|\\[A-Za-z]+", "", value)
    # `xy = 1` is a curve, and `x = 2x - 3` is not solved.
    if (
        not _NAME.fullmatch(name)
        or re.fullmatch(r"[a-z]{2}", name)
        or re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", letters)
    ):
        return "", latex
    return name.replace(" ", ""), value


def _items(latex: str, thousands: bool) -> tuple[str, ...]:
    """The elements of a list, where `±` gives two. Empty if there is only one."""
    items = []
    for item in filter(None, split(join_thousands(latex) if thousands else latex, ",")):
        both_signs = item.count(r"\pm") == 1 and r"\mp" not in item
        items += [item.replace(r"\pm", sign) for sign in "+-"] if both_signs else [item]
    return tuple(items) if len(items) > 1 else ()
