"""Reads an answer: drops what is only presentation, and parts the value from its unit."""

import re
from fractions import Fraction
from typing import NamedTuple


class Answer(NamedTuple):
    latex: str
    unit: str = ""
    is_text: bool = False


_TEXT = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm)\s*\{([^{}]*)\}")
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<!\\)\\[()\[\]]|\\?\$|[€£¥]|\\(?:left|right|displaystyle)(?![a-z])|^\*\*|\*\*$", ""),
        (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3}(?!\d))", ""),
        (r"(?<!\\)\\!", ""),
        (r"(?<!\\)\\[,;: ]|\\q?quad|~|\s+", " "),
        (r"\\(?:mathbf|boldsymbol|boxed)\s*\{([^{}]*)\}", r"\1"),
        (r"\\[dtc]frac", r"\\frac"),
        (r"\\frac *(\d) *(\d)", r"\\frac{\1}{\2}"),
        (r"\\frac *(\d) *\{", r"\\frac{\1}{"),
        (r"\\frac *(\{[^{}]*\}) *(\d)", r"\\frac\1{\2}"),
        (r"\\sqrt *(\w)", r"\\sqrt{\1}"),
        (r"(?:√|(?<![\\a-z])sqrt) *(?:\(([^()]*)\)|(\d+|[a-z]))", r"\\sqrt{\1\2}"),
        (r"π|(?<![\\A-Za-z])pi\b", r"\\pi "),
        (r"[−–]", "-"),
        (r"[×·]", r"\\times "),
        (r"∞", r"\\infty "),
        (r"\^ *(?:\\circ|\{ *\\circ *\})|\\degree", "°"),
        (r"\\%", "%"),
        (r"²", "^2"),
        (r"³", "^3"),
        (r"([\^_])\{(\w)\}", r"\1\2"),
    ]
]
_UNITS = {
    spelling: names.split()[0]
    for names in (
        "mm millimeter millimetre",
        "cm centimeter centimetre",
        "m meter metre",
        "km kilometer kilometre",
        "in inch inches",
        "ft foot feet",
        "yd yard",
        "mi mile",
        "mg milligram",
        "g gram",
        "kg kilogram",
        "lb pound",
        "oz ounce",
        "ml milliliter millilitre",
        "l liter litre",
        "s sec second",
        "min minute",
        "h hr hour",
        "day",
        "week",
        "month",
        "year",
        "dollar",
        "cent",
        "° degree",
        "rad radian",
        "% percent",
    )
    for spelling in names.split()
}
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NOT_UNITS = re.compile(r"(?i)\b(?:or|and|not|than|squared|cubed|factorial|half|halves|thirds?|[a-z]+ths)\b")
_WRAPPED_UNIT = re.compile(rf"(.*?[^ ,=]) *((?:{_TEXT.pattern}(?:\^\d)?[ /]*)+)")
_BARE_UNIT = re.compile(r"([^a-zA-Z]*(?:\\[a-z]+[^a-zA-Z]*)*?[\d}i]) +([A-Za-z][A-Za-z /'-]*(?:\^\d)?)")
_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<decimal>{_DECIMAL})(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?"
    rf"|(?:(?P<whole>\d+)(?: | ?(?=\\)))?(?P<latex>\\frac\{{)?(?P<top>-?(?:{_DECIMAL}))"
    rf"(?(latex)\}}\{{| ?/ ?)(?P<bottom>-?(?:{_DECIMAL}))(?(latex)\}}))",
    re.ASCII,
)


def read_answer(text: str) -> Answer | None:
    """None if nothing is left once the presentation is gone."""
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    text = " ".join(text.split()).removesuffix(".").strip()
    wrapped = _TEXT.fullmatch(text)
    value, unit = _part_unit(wrapped[1].strip() if wrapped else text)
    scale, _, rest = unit.partition(" ")
    if scale in _SCALES and (number := read_number(value)) is not None:
        value, unit = str(number * _SCALES[scale]), rest
    return Answer(value, unit, is_text=bool(wrapped)) if value else None


def read_number(latex: str) -> Fraction | None:
    """The exact value of an integer, a decimal, a fraction or a mixed number."""
    match = _NUMBER.fullmatch(latex)
    if not match:
        return None
    decimal, whole, top, bottom = (
        Fraction((match[part] or "0").replace(",", "")) for part in ("decimal", "whole", "top", "bottom")
    )
    if match["decimal"]:
        size = decimal * Fraction(10) ** int(match["exponent"] or 0)
    elif bottom:
        size = whole + top / bottom
    else:
        return None
    return -size if match["sign"] == "-" else size


def is_measure(unit: str) -> bool:
    """Whether the unit is a known one, and not a noun such as "apples"."""
    return unit.partition("^")[0] in _UNITS


def _part_unit(text: str) -> tuple[str, str]:
    if text[-1:] in ("%", "°") and text.count(text[-1]) == 1:
        return text[:-1].strip(), text[-1]
    if match := _WRAPPED_UNIT.fullmatch(text):
        words = _TEXT.sub(r" \1", match[2])
    elif (match := _BARE_UNIT.fullmatch(text)) and _is_word(match[2]):
        words = match[2]
    else:
        return text, ""
    if _NOT_UNITS.search(words) or re.search(r"(?<!\^)\d", words) or words.strip() in ("i", "e"):
        return text, ""
    return match[1].removesuffix("°").strip(), _standard_unit(words)


def _is_word(letters: str) -> bool:
    """Tells `5 cm` and `5 apples` from the products `5 x` and `5 xyz`."""
    first = re.split(r"[ /^]", letters.lower())[0]
    return first in _UNITS or first == "mph" or (len(first) > 2 and bool(re.search("[aeiou]", first[1:])))


def _standard_unit(words: str) -> str:
    words = " ".join(words.lower().replace(".", "").split())
    words = re.sub(r"^(?:square|sq) (\w+)$", r"\1^2", re.sub(r"^cubic (\w+)$", r"\1^3", words))
    return re.sub(r"[a-z]+", lambda word: _UNITS.get(re.sub(r"(?<=..)s$", "", word[0]), word[0]), words)
