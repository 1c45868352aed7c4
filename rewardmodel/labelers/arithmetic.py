"""Checks the sums in a step. It can show that a step is wrong, and never that one is right."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any

from rewardmodel.core.records import Rating
from rewardmodel.text.expressions import MAX_LENGTH, evaluate, free_variables, probe_point
from rewardmodel.text.spans import FORMULAS, Kind, find_spans

LONGEST_STEP = 20_000
# Where these stand, a false equality may be meant as one, or may not be ordinary arithmetic.
_HEDGES = re.compile(
    r"mod|\bbase\b|equiv|\\neq?\b|≠|contradict|no (?:real )?solution"
    r"|\b(?:false|not|incorrect|impossible|cannot|if|suppose|binary)\b",
    re.I,
)
_CLEAN_UP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\?[$£€]|\*\*(?=\D|$)|&", ""),
        (r"\\%", "%"),
        (r"\\boxed\{([\d.,]+)\}", r"\1"),
        (r"(?<=\d)(?:,|\{,\}|,\\!)(?=\d{3}(?!\d))", ""),
        (r"\\(?:text|mathrm)\{([^{}]*)\}", r" \1 "),
    )
]
_TIMES = re.compile(r"(?<=[\d)%]) ?[xX] ?(?=\.?\d)|(?<=[\d)%]) [xX] (?=\()")
_COMMAND = r"\\(?:[dt]?frac|sqrt|times|cdot|div|left|right)\b"
# Nothing but numbers and signs.
_RUN = re.compile(rf"(?:{_COMMAND}|\.?\d|[-+*/×÷−–^(){{}}=% \t])+")
# Words before a run that leave it whole. After any other, as in "half of 8 + 2", it may be part of something.
_OPENS = re.compile(
    r"(?:^|[\n.:;,]|\b(?!(?:of|times|plus|minus|by|per|than|from|and|to|half|twice|over)\b)[a-z]{2,})\Z", re.I
)
# What follows a run may be more of the same expression, as in "3 apples + 4" or "2 million".
_CONTINUES = re.compile(
    r"[\w:!\\'’]|[.,]\d|\.\.| ?(?:[a-z]+ ){0,3}?"
    r"(?:[-+*/×x\\^(\d]|(?:of|times|plus|minus|[ap]\.?m|\w+illion|thousand|hundred|dozen)\b)"
)
# People write `6 / 1/2` for twelve, `0900` for a time of day, and `80 - 25%` for sixty.
_AMBIGUOUS = re.compile(r"[/÷] *[\d.]+ */|(?<![\d.])0\d|^[^%]*[-+] *[\d.]+ ?%")
_ROUGHLY = re.compile(r"approx|\b(?:about|roughly|nearest|round)", re.I)
# Such a number was probably rounded before it was written down.
_ROUNDED = re.compile(r"\.\d{3}|3\.14|\.(?:33|67|66)")
_HAS_OPERATION = re.compile(r"[\d)}%] *(?:[-+*/×÷−–^(]|\\times|\\cdot|\\div)|\\[dt]?frac|\\sqrt")
# The look-behind keeps the search from starting again at each digit of a long number.
_PERCENTAGE = re.compile(r"(?<![\d.])([\d.]++) ?%")
_PLAIN_NUMBER = re.compile(r"-?\d*(?:\.(\d+))?")
_LEADING_NUMBER = re.compile(r"-?\d*\.?\d+")


def ratings(steps: Sequence[str]) -> list[Rating | None]:
    """Negative at the first step with a false equality, and no rating anywhere else."""
    for position, step in enumerate(steps):
        if is_wrong(step):
            return [*[None] * position, Rating.NEGATIVE]
    return [None] * len(steps)


def is_wrong(step: str) -> bool:
    if len(step) > LONGEST_STEP:
        return False
    roughly = bool(_ROUGHLY.search(step))
    return any(_contradicts(left, right, roughly) for left, right in _equalities(step))


def _equalities(step: str) -> Iterator[tuple[str, str]]:
    hedged = _HEDGES.search(step)
    prose, position = [], 0
    for span in find_spans(step):
        prose.append(step[position : span.start])
        position = span.end
        if span.kind is Kind.CALCULATOR:
            yield from pairwise(_cleaned(step[span.start + 2 : span.end - 2]).split("="))
        elif span.kind in FORMULAS:
            prose.append(f" {span.content} ")
            if not hedged:
                yield from (
                    sides for sides in pairwise(span.content.split("=")) if all(map(free_variables, sides))
                )
        else:
            prose.append(" code ")
    if not hedged:
        yield from _in_prose(_TIMES.sub("*", _cleaned("".join(prose) + step[position:])))


def _cleaned(text: str) -> str:
    for pattern, replacement in _CLEAN_UP:
        text = pattern.sub(replacement, text)
    return text


def _in_prose(text: str) -> Iterator[tuple[str, str]]:
    for run in _RUN.finditer(text):
        sides = [side.strip() for side in run[0].split("=")]
        before, end = text[max(0, run.start() - 20) : run.start()], run.start() + len(run[0].rstrip())
        attached = before[-1:].isalnum() and not run[0].startswith(" ")
        if (
            attached
            or not _OPENS.search(before)
            or sides[0].startswith(tuple("+-−–"))
            or _follows_a_quantity(before)
        ):
            sides[0] = ""
        if _CONTINUES.match(text, end):
            sides[-1] = ""
        yield from (pair for pair in pairwise(sides) if _HAS_OPERATION.search(pair[0]))


def _follows_a_quantity(before: str) -> bool:
    """Whether a run goes on from a quantity before it, as in "2 hours 30 + 15" or "3:30"."""
    return bool(re.search(r"\d(?: [a-z]+|[:,])\Z", before))


def _contradicts(left: str, right: str, roughly: bool) -> bool:
    left, right = left.strip(), right.strip()
    if max(len(left), len(right)) > MAX_LENGTH or _AMBIGUOUS.search(f"{left} = {right}"):
        return False
    if names := free_variables(left) | free_variables(right):
        return not _has_a_function(f"{left} = {right}", names) and _differ_by_a_constant(left, right, names)
    # A per cent sign may divide by a hundred, or only name the unit.
    exacts, stateds = (
        [evaluate(_PERCENTAGE.sub(reading, side)) for reading in (r"(\1/100)", r"\1")]
        for side in (left, right)
    )
    readings = [(a, b) for a in exacts for b in stateds if a is not None and b is not None]
    if not readings or any(_agree(exact, stated, right.rstrip("% ")) for exact, stated in readings):
        return False
    leeway = 0.05 if roughly else 0.01 if _ROUNDED.search(left) else 0
    if any(math.isclose(exact, stated, rel_tol=leeway) for exact, stated in readings if leeway):
        return False
    # In "3 + 4 = 7 * 2 = 14" the sign means "which gives".
    first = _LEADING_NUMBER.match(right)
    return not (first and _agree(readings[0][0], Fraction(first[0]), first[0]))


def _agree(exact: Any, stated: Any, written: str) -> bool:
    """A number may be rounded or cut at its last digit, and may be in cents or per cent."""
    if plain := _PLAIN_NUMBER.fullmatch(written):
        last_digit = Fraction(1, 10 ** len(plain[1] or ""))
        return abs(exact - stated) < last_digit * 0.999999 or (
            exact != 0 and stated in (exact * 100, exact / 100)
        )
    # A formula may hold numbers that were rounded.
    tolerance = 1e-2 if "." in written else 1e-9
    return abs(exact - stated) <= tolerance * abs(exact)


def _has_a_function(equality: str, names: set[str]) -> bool:
    """A letter that only ever stands before a bracket: `f(2)` is not twice f."""
    bare = re.sub(r"[A-Za-z] *\(", "(", re.sub(r"\\[A-Za-z]+", "", equality))
    return any(name not in bare for name in names)


def _differ_by_a_constant(left: str, right: str, names: set[str]) -> bool:
    """`2(x + 3) = 2x + 5` holds for no x. Any other difference may be an equation to solve."""
    values = [
        (evaluate(left, probe_point(names, i)), evaluate(right, probe_point(names, i))) for i in range(4)
    ]
    gaps = {a - b if isinstance(a, Fraction) and isinstance(b, Fraction) else None for a, b in values}
    return len(gaps) == 1 and bool(gaps.pop()) and "." not in left + right
