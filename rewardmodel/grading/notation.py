"""Normalizes an answer: drops its formatting, and separates the value from its unit."""

import re
from fractions import Fraction
from typing import NamedTuple


class Answer(NamedTuple):
    latex: str
    unit: str = ""
    is_text: bool = False


# Letters that read as a word, and not as a product of variables.
WORD = re.compile(r"(?<![\\A-Za-z])(?:[A-Za-z][aeiou][a-z]|[A-Za-z]{4}|odd|[Nn]o\b)")
TRIGONOMETRY = r"\\(?:sin|cos|tan|cot|sec|csc)(?:\^\d)?"
_TEXT = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|mbox|mathrm)\s*\{([^{}]*)\}")
_NORMALIZATIONS = [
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
        (r"(?<![\\A-Za-z])(sin|cos|tan|cot|sec|csc|log|ln)(?=[(_])", r"\\\1"),
        (r"\^\(([^()]*)\)", r"^{\1}"),
        (r"±", r"\\pm "),
        (r"(?<![\d.])(\d+) (\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
        # No list has an item 000, so these commas separate thousands.
        (r"(?<![\d,])([1-9]\d{0,2})(?:,(\d{3}))?,(0\d\d)(?!,?\d)", r"\1\2\3"),
        (r"\\varnothing|∅|^\\\{ ?\\\}$", r"\\emptyset"),
        (r"[−–]", "-"),
        (r"[×·]", r"\\times "),
        (r"∞", r"\\infty "),
        (r"\^ *(?:\\circ|\{ *\\circ *\})|\\degree", "°"),
        (r"\\%", "%"),
        (r"(?<=\d)(?:\^\{?)?\\(?:text|mathrm)\{ ?(?:st|nd|rd|th)\}\}?$|(?<=\d)(?:st|nd|rd|th)$", ""),
        (r",? ?\\text\{,? ?(?:and|or) ?\} ?|(?<![a-z]{2}),? (?:and|or) (?![a-z]{2}|a )", ", "),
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
        "am",
        "pm",
    )
    for spelling in names.split()
}
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_NOT_UNITS = re.compile(r"(?i)\b(?:or|and|not|than|squared|cubed|factorial|half|halves|thirds?|[a-z]+ths)\b")
_WRAPPED_UNIT = re.compile(rf"(.*?[^ ,=]) *((?:{_TEXT.pattern}(?:\^\d)?[ /]*)+)")
_BARE_UNIT = re.compile(r"([^a-zA-Z]*(?:\\[a-z]+[^a-zA-Z]*)*?[\d}i]) +([A-Za-z][A-Za-z /'.-]*(?:\^\d)?)")
_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<decimal>{_DECIMAL})(?:[eE](?P<exponent>[-+]?\d{{1,3}}))?"
    rf"|(?:(?P<whole>\d+)(?: | ?(?=\\)))?(?P<latex>\\frac\{{)?(?P<top>-?(?:{_DECIMAL}))"
    rf"(?(latex)\}}\{{| ?/ ?)(?P<bottom>-?(?:{_DECIMAL}))(?(latex)\}}))",
    re.ASCII,
)


def read_answer(text: str) -> Answer | None:
    """Normalize an answer's text into a value and a unit. None if it holds nothing but formatting."""
    for pattern, replacement in _NORMALIZATIONS:
        text = pattern.sub(replacement, text)
    text = " ".join(text.split()).removesuffix(".").strip()
    wrapped = _TEXT.fullmatch(text)
    value, unit = _split_off_unit(wrapped[1].strip() if wrapped else text)
    scale, _, rest = unit.partition(" ")
    if scale in _SCALES and (number := read_number(value)) is not None:
        value, unit = str(number * _SCALES[scale]), rest
    return Answer(value, unit, is_text=bool(wrapped)) if value else None


def read_number(latex: str) -> Fraction | None:
    """The exact value of an integer, a decimal (even a repeating one), a fraction or a mixed number."""
    if repeating := re.fullmatch(r"(-?)(\d*)\.(\d*)\\(?:overline|bar)\{(\d+)\}", latex):
        sign, units, fixed, period = repeating.groups()
        tail = Fraction(int(period), 10 ** len(fixed) * (10 ** len(period) - 1))
        return Fraction(f"{sign}0{units}.{fixed}") + (-tail if sign else tail)
    spaced_thousands = re.fullmatch(r"-?\d{1,3}(?: \d{3})+", latex)
    match = _NUMBER.fullmatch(latex.replace(" ", "") if spaced_thousands else latex)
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


def known_units(unit: str) -> list[str]:
    """The known units in a unit: `km/h` has two, and "apples" none."""
    parts = re.split("[ /]", unit)
    return [part for part in parts if part.partition("^")[0] in _UNITS or part.startswith("_")]


def _split_off_unit(text: str) -> tuple[str, str]:
    if text[-1:] in ("%", "°") and text.count(text[-1]) == 1 and not re.search(TRIGONOMETRY, text):
        return text[:-1].strip(), text[-1]
    if match := re.fullmatch(r"(-?[\d.]+)_\{?(\d+)\}?", text):
        return match[1], f"_{match[2]}"  # A base, like a unit, may go without saying.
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
    """Whether the letters after a number are a unit, as in `5 apples`, and not variables, as in `5 xyz`."""
    first = re.split(r"[ /^]", letters.lower().replace(".", "").removeprefix("a "))[0]
    return first in _UNITS or first in ("mph", "sq", "lbs", "hrs") or bool(WORD.match(first))


def _standard_unit(words: str) -> str:
    words = " ".join(words.lower().replace(".", "").split())
    words = re.sub(r"^(?:square|sq) (\w+)$", r"\1^2", re.sub(r"^cubic (\w+)$", r"\1^3", words))
    return re.sub(r"[a-z]+", lambda word: _UNITS.get(re.sub(r"(?<=..)s$", "", word[0]), word[0]), words)
