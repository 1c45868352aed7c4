"""Finds the signs at the start of a line that Markdown would take for bullets or a heading."""

import re
from collections.abc import Iterator

from annotation.typesetting.dialect import OPEN

_BULLET = r"(?:[-*]|\d++[.)]) ++"
_ALWAYS_A_SIGN = re.compile(
    rf"[ \t]*+(?:{_BULLET}(?P<in_item>[-+*])(?= ++[^\s*-]|(?<=\+) *+$)"
    r"|(?P<sign>\+(?= |$)|[-*](?= ++[\d(.](?:\W|\d)*+$| *+$)|#(?= of )))"
)
_DASH = re.compile(r"[ \t]*+([-*]) ++(?![-*] *+[-*])")
_LIST_ITEM = re.compile(rf"[ \t]*+(?:{_BULLET}|#)")
_RULE = re.compile(r"[ \t]*+[-_=─━—]{2,}+[ \t]*+")
_WORD = re.compile(r"[^\W\d_]{3,}+|[\u3040-\u9fff]{2}")
_OPERAND = re.compile(r"\d|(?<![^\W\d_])[A-Za-z]{1,2}(?![^\W\d_])")


def literal_signs(text: str) -> Iterator[int]:
    """The position of each such sign in a text whose formulas are placeholders."""
    lines = text.split("\n")
    position, above_is_sign = 0, False
    for i, line in enumerate(lines):
        column = None
        if always := _ALWAYS_A_SIGN.match(line):
            column = always.start(always.lastgroup or 0)
        elif (dash := _DASH.match(line)) and _is_operator(lines, i, above_is_sign):
            column = dash.start(1)
        if column is not None:
            yield position + column
        position, above_is_sign = position + len(line) + 1, column is not None and not line[:column].strip()


def _is_operator(lines: list[str], i: int, above_is_sign: bool) -> bool:
    """Whether the dash that begins a line subtracts: from the line above, or from a line in another step."""
    above, below = lines[i - 1] if i else "", lines[i + 1] if i + 1 < len(lines) else ""
    # Over the rule of a column sum, numbers often have their units or names.
    max_words = 4 if _RULE.fullmatch(below) else 1
    if not _is_arithmetic(lines[i], max_words):
        return False
    if above_is_sign or (_is_arithmetic(above, max_words + 1) and not _LIST_ITEM.match(above)):
        return True
    neighbours = lines[max(i - 2, 0) : i] + lines[i + 1 : i + 3]
    is_alone = not any(_DASH.match(line) for line in neighbours)
    return is_alone and OPEN not in lines[i] and not _WORD.search(lines[i])


def _is_arithmetic(line: str, max_words: int) -> bool:
    is_prose = len(_WORD.findall(line)) > max_words or line.rstrip("* ").endswith((":", "：", ".", "。"))
    return bool(_OPERAND.search(line)) and not is_prose and "**" not in line
