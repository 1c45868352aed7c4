"""Separates a normalized answer into its value, its unit and its multiple-choice letter."""

import re
from functools import lru_cache
from typing import NamedTuple

from rewardmodel.grading.notation import (
    TEXT,
    THOUSANDS,
    TRIGONOMETRY,
    WORD,
    normalize,
    read_number,
    without_text_commands,
)
from rewardmodel.grading.units import CURRENCIES, SYMBOL, is_unit, standard_unit

LONGEST_ANSWER = 2000


class Answer(NamedTuple):
    """An answer, or an element of one.

    Attributes:
        latex: The value. It is empty for a choice that comes without its text.
        is_text: It was set as text, so its letters are no variables.
        as_algebra: For `2mg`, whose unit may be variables, the whole.
        unit_in_doubt: As in `5m`, the letters are as likely to be algebra.
    """

    latex: str
    unit: str = ""
    choice: str = ""
    is_text: bool = False
    as_algebra: str = ""
    unit_in_doubt: bool = False


_CHOICE = re.compile(
    r"(?:(?i:option|choice|answer:|选项?) ?)?(?:[(\[] ?([A-Ja-j]) ?[)\]]"
    r"|([A-J])(?=$| ?[.:)]| \(|,? \d[\d.]*$)|([a-j])(?=\)))"
    r"(?:(?: ?[.:)])++ ?|,? |(?=\d)|$)(?P<text>.*)"
)
_CHOICE_LAST = re.compile(r"(?P<text>.*[^-+*/=,]),? \( ?(?:(?i:option|choice) )?([A-J]) ?\)")
# Another choice, or an operator that makes the letter a variable.
_NO_CHOICE_TEXT = re.compile(
    r"(?<![\w\\])(?<!\w\()[A-J] ?[.:)](?!\w)|^[A-J]$|^[+*/^=,]|^- |^\\(?:c[ua]p|times|cdot)"
)
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES |= {"万亿": 10**12, "千万": 10**7, "百万": 10**6, "万": 10**4, "亿": 10**8, "千": 10**3, "百": 10**2}
_SCALE = re.compile(rf"(?i)({'|'.join(_SCALES)})s?(?![a-z米克瓦]) ?")
# These change the value, or hedge it.
_NOT_UNITS = re.compile(
    r"(?i)\b(?:or|and|not|than|least|most|plus|minus|factorial|half|halves|thirds?|(?!mon|len|pa)[a-z]+ths)\b"
    r"|^(?:squared|cubed)|以[上下内]|[或多]$"
)
_CONSTANT = re.compile(
    r"(?:[-+\d.,:/ {}()\[\]^*]|(?<=\d)[eE](?=[-+]?\d)|\\(?:frac|sqrt|pi|times|cdot|overline))*"
)
_UNIT = re.compile(r"(?:[^\W\d_]|[°%/ .'*()-]|\^\{-?\d\})+")
_NEVER_VARIABLES = re.compile(r"[ckm]m|kg|ft|in|m[lL]")
_BRACKET_OR_COMMAND = re.compile(r"\\(?:begin|end|[lr]angle|[A-Za-z]+|.)|[(){}\[\],=:]")


def read_answer(text: str | None) -> Answer | None:
    """None if the text is too long, or holds nothing but formatting."""
    answer = read_part(normalize(text)) if text and len(text) <= LONGEST_ANSWER else None
    return answer if answer and (answer.latex or answer.choice) else None


@lru_cache(maxsize=4096)
def read_part(latex: str) -> Answer:
    """Read an answer that is normalized already, or an element of one."""
    latex = latex.strip()
    if latex.isdecimal():
        return Answer(latex)
    if latex[:1] + latex[-1:] == "{}" and len(split(latex[1:-1] + ",", ",")) > 1:
        return read_part(latex[1:-1])
    plain = without_text_commands(latex)
    for pattern in (_CHOICE, _CHOICE_LAST):
        if (choice := pattern.fullmatch(plain)) and not _NO_CHOICE_TEXT.search(choice["text"]):
            letter = "".join(choice.groups("")[1:] if pattern is _CHOICE_LAST else choice.groups("")[:-1])
            return _quantity(choice["text"])._replace(choice=letter.upper())
    if TEXT.fullmatch(latex):
        return _quantity(plain.removesuffix("."))._replace(is_text=True)
    return _quantity(latex)


def split(latex: str, separator: str) -> list[str]:
    """Split at a sign or a command, where it is outside all brackets. Empty if they are not balanced."""
    parts, depth, start = [], 0, 0
    for token in _BRACKET_OR_COMMAND.finditer(latex):
        depth += token[0] in ("(", "[", "{", r"\{", r"\begin", r"\langle")
        depth -= token[0] in (")", "]", "}", r"\}", r"\end", r"\rangle")
        if depth < 0:
            return []
        if depth == 0 and token[0] == separator:
            parts.append(latex[start : token.start()].strip())
            start = token.end()
    return [] if depth else [*parts, latex[start:].strip()]


def join_thousands(latex: str) -> str:
    return THOUSANDS.sub(lambda number: number[0].replace(",", ""), latex)


def _quantity(latex: str) -> Answer:
    # Each element of a list has a unit of its own.
    if len(split(join_thousands(latex), ",")) > 1:
        return Answer(latex)
    currency = " ".join(name for sign, name in CURRENCIES.items() if sign in latex)
    latex = re.sub(f"[{''.join(CURRENCIES)}] ?", "", latex).strip()
    if base := re.fullmatch(r"(-?[\d.]+)_\{(\d+)\}", latex):
        return Answer(base[1], f"_{base[2]}")  # A base, like a unit, may go without saying.
    answer = _with_unit(latex) or Answer(latex)
    if scale := _SCALE.match(answer.unit):
        if (number := read_number(answer.latex)) is None:
            return Answer(latex)
        answer = Answer(str(number * _SCALES[scale[1].lower()]), standard_unit(answer.unit[scale.end() :]))
    if currency and currency not in answer.unit.lower():
        return answer._replace(unit=f"{currency} {answer.unit}".strip())
    return answer


def _with_unit(latex: str) -> Answer | None:
    """Split off what follows the value, if it can be a unit."""
    value = latex[: _end_of_value(latex)]
    rest = latex[len(value) :]
    text = _as_text(rest)
    if not (value and _UNIT.fullmatch(text) and split(rest, ",")) or _NOT_UNITS.search(text):
        return None
    quantity = Answer(value, standard_unit(text))
    if r"\text" in rest or re.match(r"[%°]|[^\x00-\x7fμ]", text):
        return None if text in tuple("nxyz") else quantity
    spaced, letters = rest.startswith(" "), re.findall(r"[^\W\d]+", text)
    if not letters or (re.search(r"(?<!\{)-|\((?!\w\w)", text) and not WORD.search(text)):
        return None
    if all(map(SYMBOL.fullmatch, letters)):
        return quantity._replace(as_algebra=latex, unit_in_doubt=_may_be_variables(value, text, spaced))
    if not spaced:
        return quantity if re.match(r"(?=[a-z]{4}).?.[aeiou]|(?i:[ap]\.?m\b)", text) else None
    # As in "5 apples", "5 km north" and "5 a day".
    starts_well = WORD.match(text.lstrip("(")) or SYMBOL.fullmatch(letters[0]) or letters[0] in ("a", "an")
    if (starts_well and WORD.search(text)) or re.match(r"(?i)[ap]\.?m\b|(?:sq|cu)\.? ", text):
        return quantity
    if len(letters) == 1 and len(letters[0]) > 1:
        known = SYMBOL.fullmatch(letters[0].lower()) or (len(letters[0]) > 2 and is_unit(letters[0]))
        return quantity._replace(as_algebra=latex, unit_in_doubt=not known)
    return None


def _end_of_value(latex: str) -> int:
    """Where a unit may begin: after a constant, or at text that follows any formula. 0 if nowhere."""
    constant = _CONSTANT.match(latex)
    end = len(constant[0].rstrip(" (")) if constant else 0
    if end and re.match(r"[\d}i)]", latex[end - 1]) and _UNIT.fullmatch(_as_text(latex[end:])):
        return end
    degrees = "" if re.search(TRIGONOMETRY, latex) else "|°$"
    unit = re.search(rf"(?<=[^ ,=]) ?(?:\\text\{{|%${degrees})", latex)
    return unit.start() if unit else 0


def _may_be_variables(value: str, symbols: str, spaced: bool) -> bool:
    r"""`5m`, `2 g h` and `\frac{1}{2} mg` may be products. Nobody writes one as `20 N` or `8cm`."""
    if re.fullmatch(r"[A-Za-z](?: [A-Za-z])+", symbols):
        return True
    short = re.fullmatch(r"([A-Za-z]{1,2})(?:\^\{\d\})?", symbols)
    if not short or _NEVER_VARIABLES.fullmatch(short[1]):
        return False
    return bool(re.search(r"frac|sqrt|pi", value)) or (len(short[1]) == 1 and not spaced)


def _as_text(latex: str) -> str:
    text = re.sub(r"\\(?:cdot|times)", "*", without_text_commands(latex))
    return re.sub(r"(?<![A-Za-z])([kMm]) ?(?=Ω)", r"\1", re.sub(r"\\mu ?", "μ", text.replace(r"\Omega", "Ω")))
