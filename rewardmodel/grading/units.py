"""Reads the unit and the words beside a value, and compares those of two answers. pint knows the units."""

import re
from enum import Enum, auto
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from rewardmodel.text.answer_phrases import DIRECTION

CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yuan", "₹": "rupee"}
# pint puts any prefix before any unit, and so reads "ab" as attobarns and "cats" as a pressure.
# These are the symbols that people write.
SYMBOL = re.compile(
    r"[kcmμnd]?m|[kmμ]?g|[mμn]?s|[mμd]?[lL]|[kMGTmμ]?(?:N|H|Ah|J|W|V|A|Ω|Pa|Hz|eV|Wh)|[mμnp]?[FC]|m?[TM]|K|h|Nm"
    r"|[km]?mol|k?cal|[kMGT]B|ft|in|yds?|mi|lbs?|oz|gal|mph|kph|rpm|psi|mmHg|atm|rad|deg|cc|dB|ha"
    r"|(?:sec|min|hr|yr)s?"
)
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?i)\b([ap])\.? ?m\b\.?", lambda time: f"{time[1].lower()}m"),
        (r"[.()]|\bof\b", " "),
        (r"(?:°|(?i:\bdeg(?:rees?)?)) *(?:([CF])\b|(?i:([cf])(?:elsius|ahrenheit)))", r" deg_\1\2 "),
        (r"°", " degree "),
        (r"%|(?i:per ?cent\b)", " percent "),
        (r"(?i)\b(?:square|sq) +(\w+)|(\w+) squared\b", r"\1\2^2"),
        (r"(?i)\b(?:cubic|cu) +(\w+)|(\w+) cubed\b", r"\1\2^3"),
        (r" *\^\{?(-?\d)\}?", r"^\1"),
        (r"(?<=\w) +(?:per|an?|each|every) +| */ *|\bper +", " /"),
        (r"\*|(?<=\w)-", " "),
    )
]
_ALIASES = {
    **{"deg_C": "degC", "deg_c": "degC", "deg_F": "degF", "deg_f": "degF", "Nm": "N m", "kmph": "kph"},
    **{"度": "degree", "摄氏度": "degC", "元": "yuan", "秒": "s", "分钟": "min", "小时": "h", "天": "day"},
    **{"米": "m", "厘米": "cm", "毫米": "mm", "千米": "km", "公里": "km", "升": "L", "毫升": "mL"},
    **{"平方米": "m^2", "平方厘米": "cm^2", "立方米": "m^3", "立方厘米": "cm^3"},
    **{"克": "g", "千克": "kg", "公斤": "kg", "usd": "dollar", "USD": "dollar"},
}
_MONEY = ("dollar", "euro", "yuan", "rupee")
# Months, years and rounded conversions are exact only to this.
_TOLERANCE = 0.02


class Match(Enum):
    SAME = auto()
    DIFFERENT = auto()
    UNCLEAR = auto()


class _Measure(NamedTuple):
    """What is said beside a value. In "60 km north per day" these are km, day and north."""

    unit: Any
    per: Any
    words: frozenset[str]

    @property
    def whole(self) -> Any:
        return self.unit if self.per is None else self.unit / self.per


def standard_unit(text: str) -> str:
    """One spelling, such as `m^2 /s`, so that most units compare as text and pint need not be loaded."""
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    return " ".join(re.sub(r"\w+", lambda word: _ALIASES.get(word[0], word[0]), text).split())


def is_unit(name: str) -> bool:
    return _unit(name) is not None


def compare_units(given: str, reference: str) -> Match:
    """A unit may be left out. Two that are stated must agree, and so must the words beside them."""
    if not (given and reference) or given == reference:
        return Match.SAME
    # Where one answer says "degrees" or "C" alone, the other's scale is understood.
    if any({given, reference} == {f"deg{scale}", short} for scale in "CF" for short in ("degree", scale)):
        return Match.SAME
    ours, theirs = _measure(given), _measure(reference)
    both_stated = ours.unit is not None and theirs.unit is not None
    if both_stated and not _is_same_unit(ours.whole, theirs.whole):
        if (ours.per is None) == (theirs.per is None) or not _is_same_unit(ours.unit, theirs.unit):
            return Match.DIFFERENT
        # "$5 a day" may be given as "$5", but a speed is no distance.
        if not any(money in given for money in _MONEY):
            return Match.UNCLEAR
    elif not both_stated and None not in (ours.per, theirs.per) and ours.per != theirs.per:
        return Match.DIFFERENT
    if ours.words and theirs.words:
        one_says_more = ours.words <= theirs.words or theirs.words <= ours.words
        if not one_says_more or any(map(DIRECTION.match, ours.words ^ theirs.words)):
            return Match.UNCLEAR
    elif (ours.unit is None and ours.words and theirs.unit is not None) or (
        theirs.unit is None and theirs.words and ours.unit is not None
    ):
        return Match.UNCLEAR
    return Match.SAME


def compare_converted(number: float, unit: str, expected: float, expected_unit: str) -> Match:
    """Whether two quantities are about equal once converted, as 500 cm and 5 m are."""
    ours, theirs = _measure(unit), _measure(expected_unit)
    if ours.unit is None or theirs.unit is None:
        return Match.UNCLEAR
    try:
        converted = _registry().Quantity(number, ours.whole).to(theirs.whole).magnitude
    except TypeError:  # pint's errors for another dimension, and for products of temperatures.
        return Match.DIFFERENT if (ours.per is None) == (theirs.per is None) else Match.UNCLEAR
    return Match.SAME if abs(converted - expected) <= _TOLERANCE * abs(expected) else Match.DIFFERENT


@cache
def _registry() -> Any:
    # Loading takes most of a second, and is needed only when two answers state different units.
    registry = import_module("pint").UnitRegistry()
    for money in _MONEY:
        registry.define(f"{money} = [{money}]")
    registry.define("cent = dollar / 100")
    return registry


def _is_same_unit(first: Any, second: Any) -> bool:
    try:
        return all(abs(_registry().Quantity(n, first).to(second).magnitude - n) < 1e-9 for n in (1, 2))
    except TypeError:
        return False


@lru_cache(maxsize=1024)
def _measure(text: str) -> _Measure:
    units: dict[bool, Any] = {}
    words: set[str] = set()
    below = False
    for token in text.split():
        below |= token.startswith("/")
        name, _, power = token.removeprefix("/").partition("^")
        # After a word, the rest is prose: "apples in a box" has no inches.
        is_prose = (words and not token.startswith("/")) or (name == "in" and units)
        if is_prose or (unit := _unit(name)) is None:
            words.add(re.sub(r"(?<=...)(?:e?s|ed|e)$", "", name.lower()) + power)
        else:
            unit **= int(power) if re.fullmatch(r"-?\d", power) else 1
            units[below] = units[below] * unit if below in units else unit
    return _Measure(units.get(False), units.get(True), frozenset(words))


def _unit(name: str) -> Any:
    for spelling in (name, name.lower()):
        for prefix, unit, _ in _registry().parse_unit_name(spelling):
            # No time of day is in attometres, but as such "am" and "pm" do differ.
            if (
                not prefix
                or spelling.startswith(prefix)
                or SYMBOL.fullmatch(spelling)
                or name in ("am", "pm")
            ):
                return _registry().Unit(prefix + unit)
    return None
