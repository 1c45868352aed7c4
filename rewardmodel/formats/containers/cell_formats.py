"""What a spreadsheet shows in a cell, where that says something else than the stored value.

Thousands separators, currency signs and trailing zeros change no value, and are left out.
"""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from itertools import groupby
from typing import Any

from rewardmodel.formats.containers.rows import Shown
from rewardmodel.formats.notes import Note

RAISED = Note("Cells with superscripts or subscripts", "Raised text is written as 2^5, and lowered as a_n.")
DATED = Note(
    "Cells with a date or a time", "They are read as shown. Check that none was typed as a fraction."
)
ROUNDED = Note(
    "Cells that show a rounded number", "They are read as shown. To keep every digit, format them as General."
)

# Quoted or escaped text, padding, and colours or conditions in brackets.
_DECORATION = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
_FRACTION = re.compile(r"([#0?]\s+)?[#0?]+\s*/\s*([1-9]\d*|[#0?]+)")
_DATE_PART = re.compile(r'"[^"]*"|\\.|AM/PM|\[[^]]*]|y+|m+|d+|h+|s+|.', re.IGNORECASE)
# The built-in date that each reader's computer shows in its own order.
_LOCAL_DATE = "mm-dd-yy"
_NO_EXPONENT = re.compile(r"st|nd|rd|th|[\W_]*")


def read(cell: Any) -> tuple[Any, Shown | None]:
    """An openpyxl cell's value, and how it is shown if that differs."""
    value = cell.value
    if isinstance(value, str):
        return _unescaped(value), None
    if isinstance(value, list | tuple):
        text, marked = _unescaped("".join(map(str, value))), _unescaped(_with_scripts(value))
        return text, Shown(marked.strip(), RAISED) if marked != text else None
    if isinstance(value, date | time | timedelta):
        return value, Shown(_date(value, cell.number_format.split(";")[0]), DATED, is_date=True)
    if type(value) in (int, float) and math.isfinite(value):
        return value, _number(value, cell.number_format)
    return value, None


def _unescaped(text: str) -> str:
    from openpyxl.utils.escape import unescape

    return unescape(text).replace("\r\n", "\n")


def _with_scripts(runs: Any) -> str:
    def position(run: Any) -> str | None:
        return getattr(getattr(run, "font", None), "vertAlign", None)

    parts = [(where, "".join(map(str, group))) for where, group in groupby(runs, position)]
    text = ""
    for (where, part), (_, after) in zip(parts, [*parts[1:], (None, "")], strict=False):
        core = part.strip()
        before_digit = (part[len(part.rstrip()) :] + after)[:1].isdigit()
        # H2O and x1 say the same on one line, as do 1st and a raised degree sign.
        plain_index = core.isdigit() and text[-1:].isalpha() and not before_digit
        mark = {"superscript": "^", "subscript": "" if plain_index else "_"}.get(where or "")
        if mark and not _NO_EXPONENT.fullmatch(core):
            simple = re.fullmatch(r"[-−]?\d+|\w", core) and not before_digit
            part = part.replace(core, f"{mark}{core}" if simple else f"{mark}({core})").lstrip()
        text += part
    return text


def _number(value: float, number_format: str) -> Shown | None:
    pattern = _DECORATION.sub(lambda found: " " * (found[0] == "\\ "), number_format).split(";")[0]
    exact = Decimal(f"{value:.15g}")
    if fraction := _FRACTION.search(pattern):
        return _fraction(value, mixed=bool(fraction[1]), denominator=fraction[2])
    if not re.search("[0#]", pattern) or "e" in pattern.lower() or abs(value) >= 1e15:
        return None
    per_cent = "%" in pattern
    exact *= 100 if per_cent else 1
    places = min(len(re.findall("[0#?]", pattern.partition(".")[2])), 10)
    rounded = exact.quantize(Decimal(10) ** -places, ROUND_HALF_UP)
    note = ROUNDED if rounded != exact else None
    # A quoted per cent sign is shown without scaling the number.
    sign = "%" if per_cent or "%" in number_format else ""
    return Shown(f"{rounded:f}{sign}", note) if sign or note else None


def _fraction(value: float, mixed: bool, denominator: str) -> Shown:
    if denominator[0] in "#0?":
        near = Fraction(abs(value)).limit_denominator(10 ** len(denominator) - 1)
        top, bottom = near.numerator, near.denominator
    else:
        top, bottom = round(abs(value) * int(denominator)), int(denominator)
    whole, rest = divmod(top, bottom)
    text = str(whole) if not rest else f"{whole} {rest}/{bottom}" if mixed and whole else f"{top}/{bottom}"
    exact = math.isclose(top / bottom, abs(value), rel_tol=1e-9)
    return Shown(f"-{text}" if value < 0 else text, None if exact else ROUNDED)


def _date(value: date | time | timedelta, number_format: str) -> str:
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in number_format else "")
    moment = datetime.combine(date.min, value) if isinstance(value, time) else value
    parts = _DATE_PART.findall("yyyy-mm-dd" if number_format == _LOCAL_DATE else number_format)
    codes = [part.lower() for part in parts]
    hour = "%I" if "am/pm" in codes else "%H"
    directives = {
        "yy": "%y",
        "yyyy": "%Y",
        "mmm": "%b",
        "mmmm": "%B",
        "ddd": "%a",
        "dddd": "%A",
        "am/pm": "%p",
    }
    text = ""
    for index, (part, code) in enumerate(zip(parts, codes, strict=True)):
        # After hours or before seconds, m is minutes.
        in_a_time = re.search(r"h\W*\Z", "".join(codes[:index])) or codes[index + 2 : index + 3] == ["ss"]
        number = {"m": "%M" if in_a_time else "%m", "d": "%d", "h": hour, "s": "%S"}.get(code[0])
        if code in directives:
            text += moment.strftime(directives[code])
        elif number:
            text += str(int(moment.strftime(number))).zfill(len(code))
        elif code[0] != "[":
            text += part.strip('"').removeprefix("\\")
    return text
