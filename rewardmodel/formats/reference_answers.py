"""A row's reference answer, from what data sets, spreadsheets and data frames have made of it.

A wrong reference makes every grade of its problem wrong. So a doubtful one is left out, with a note, and a
later import can still supply it.
"""

import re
from typing import Any

import numpy as np

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.keys import Fields, usual_names
from rewardmodel.formats.literals import parsed
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.text.answers import final_answer

_CHOOSE = "Import again with “Decimal comma” on or off, or `--decimal-comma` or `--no-decimal-comma`."
MISSING = Note("Answers that stand for a missing value", "These problems get no reference answer.")
PERHAPS_MISSING = Note("Answers that may stand for a missing value", "They are kept as written.")
SEVERAL = Note("Rows that list several reference answers", "None is used. Map one by a path, or join them.")
DATE = Note(
    "Answers that look like a date that a spreadsheet made of a fraction or a range",
    "They are left out. Format the column as text, type them again, and import again.",
)
COMMA_LEFT_OUT = Note("Answers that may have a decimal comma", f"They are left out. {_CHOOSE}")
COMMA_KEPT = Note(
    "Answers with a comma between digits",
    "They are kept as written, so 2,5 is two numbers. For 2.5, choose “Decimal comma”, or `--decimal-comma`.",
)
POINT_KEPT = Note(
    "Answers whose point may separate thousands",
    "They are kept as written. If 2.500 is 2500, choose “Decimal comma”, or `--decimal-comma`.",
)

MISSING_VALUE = re.compile(r"[-+]?(?i:nan)|<NA>|NaT|\\N|#(N/A|[A-Z][A-Z/0_]+[!?])|Err:\d+")
_NULL = re.compile(r"(?i:n/a)|NA|NULL|null")
_BLANK = re.compile(r"None|[-–—?]+|TBD|TODO")
_MONTH = (
    "(?:jan|ene|gen|f[eé][bv]|m[aä]r|mrz|mrt|a[pbv]r|ma[yig]|mei|ju[nli]|giu|lug|aug|ago|aoû|se[pt]"
    r"|o[ckut]t|nov|d[eéi][cz]"
    r"|янв|фев|мар|апр|ма[йя]|ию[нл]|авг|сен|окт|ноя|дек)[a-zа-я]?\.?"
)
DATE_TEXT = re.compile(
    rf"\d\d?(?:[-/]|\. ?){_MONTH}(?:[-/ ]\d+)?|{_MONTH}[-/]\d{{1,4}}"
    r"|(?:\d+[年년] ?)?\d\d?[月월] ?\d\d?[日일]"
    r"|(?:\d\d?([-/.])\d\d?\1(?:19|20)\d\d|\d\d?/\d\d?/\d\d|(?:19|20)\d\d([-/.])\d\d?\2\d\d?)"
    r"(?:[ T]0?0:00.*)?",
    re.IGNORECASE,
)
_ASKS_FOR_A_DATE = re.compile(
    r"\b(?:dates?|datum|fecha|birthday|calendar|deadline|tomorrow|yesterday"
    r"|(?:wh(?:at|ich)|first|last) (?:day|month)"
    r"|when (?:is|was|will|did|does)|(?:days?|weeks?) (?:after|before|later|ago|from)|time|o'clock|how long"
    r"|january|february|march|april|june|july|august|september|october|november|december)\b"
    r"|\d:\d\d\b|\d[-/.]\d\d?[-/.]\d|日期|[几幾何][月日号]|\bдат[аеуы]",
    re.IGNORECASE,
)
_DECIMAL_COMMA = re.compile(
    r"[-−+]?(?:\d+|\d{1,3}(?:[. \xa0\u202f]\d{3})+),\d+(?:E[-+]?\d+)?(?: ?[^\d,]{1,5})?"
)
_THOUSANDS = re.compile(r"[-−+]?[1-9]\d{0,2},\d{3}\D*")
_THOUSANDS_POINTS = re.compile(r"[-−+]?[1-9]\d{0,2}(?:\.\d{3})+")
_INNER_NAMES = ("answer", *usual_names("answer"), "target", "value", "text")


def settle(fields: Fields, notes: Notes, decimal_comma: bool | None) -> None:
    """Leave a number, a text or None under `answer`."""
    if fields.lacks("answer"):
        _look_further(fields, notes)
    answer, name = _unwrapped(fields.values.get("answer")), fields.names.get("answer", "answer")
    if isinstance(answer, list):
        raise Refusal(
            f"`{name}` lists {len(answer)} answers. Join them into one, or map `{name}[0]` to answer"
        )
    if isinstance(answer, float):
        answer = without_noise(answer) if answer == answer else None
    elif isinstance(answer, str):
        answer = _from_text(answer, fields, notes, decimal_comma)
    fields.values["answer"] = answer


def from_worked_solution(values: dict[str, Any]) -> None:
    """GSM8K's `answer` ends in `#### 18`, and the `solution` in MATH's rows has a box."""
    answer = values.get("answer")
    if isinstance(answer, str) and "\n#### " in answer:
        values.setdefault("solution", answer)
        values["answer"] = answer.rpartition("####")[2]
    elif answer is None and "level" in values and isinstance(values.get("solution"), str):
        values["answer"] = final_answer(values["solution"])


def _look_further(fields: Fields, notes: Notes) -> None:
    """In a list, as OlympiadBench has it, or in an object, as verl does."""
    objects = [key for key, value in fields.values.items() if isinstance(parsed(value), dict)]
    nested = [f"{key}.{name}" for key in objects for name in usual_names("answer")]
    # A lone text under `final_answer` is often the model's.
    listed = ["final_answer"] if isinstance(parsed(fields.values.get("final_answer")), list) else []
    for path in (*usual_names("answer"), *listed, *nested):
        answer = _unwrapped(fields.find(path))
        if isinstance(answer, list):
            notes.add(SEVERAL, path)
        elif isinstance(answer, str | int | float):
            fields.adopt(path, "answer", answer)
            return


def _unwrapped(answer: Any) -> Any:
    # `['17']` is a list in a cell, but `[1, 2]` is an interval.
    if isinstance(answer, str) and answer.startswith(("['", '["')):
        listed = parsed(answer)
        return listed[0] if isinstance(listed, list) and len(listed) == 1 else answer
    if isinstance(answer, dict):
        answer = next((answer[key] for key in _INNER_NAMES if answer.get(key) is not None), answer)
    if isinstance(answer, list) and all(item == answer[0] for item in answer):
        return answer[0] if answer else None
    return answer


def without_noise(number: float) -> float:
    """435 for 434.9999999999999, and 0.1 for a float32's 0.10000000149011612. A third keeps its digits."""

    def digits(value: float) -> int:
        return len(f"{value!r}".partition("e")[0].replace(".", "").strip("-0"))

    if number.is_integer() or digits(number) < 13 or abs(number) > 1e15:
        return number
    if digits(rounded := float(f"{number:.12g}")) <= 9 and digits(number) >= 15:
        return rounded
    narrow = np.float32(number)
    return short if float(narrow) == number and digits(short := float(str(narrow))) <= 6 else number


def _from_text(answer: str, fields: Fields, notes: Notes, decimal_comma: bool | None) -> Any:
    text, row = answer.strip(), fields.row
    if MISSING_VALUE.fullmatch(text) or (row.columns and _NULL.fullmatch(text)):
        notes.add(MISSING, text)
        return None
    if _BLANK.fullmatch(text) or _NULL.fullmatch(text):
        notes.add(PERHAPS_MISSING, text)
    # A problem that says "separated by commas" asks for a list.
    if _DECIMAL_COMMA.fullmatch(text) and not re.search(
        r"\bcommas\b|comma-sep", str(fields.values["problem"])
    ):
        return _with_comma(text, row.delimiter, notes, decimal_comma)
    if _THOUSANDS_POINTS.fullmatch(text) and decimal_comma:
        return text.replace(".", "")
    if _THOUSANDS_POINTS.fullmatch(text) and decimal_comma is None and row.delimiter == ";":
        notes.add(POINT_KEPT, text)
    if not row.columns:
        return answer
    shown = row.shown.get(name := fields.names.get("answer", ""))
    is_date_cell = bool(shown and shown.is_date)
    if (is_date_cell or DATE_TEXT.fullmatch(text)) and not _ASKS_FOR_A_DATE.search(
        str(fields.values["problem"])
    ):
        if is_date_cell:
            raise Refusal(
                f"`{name}` is {text}. A spreadsheet has made a date or a time of it. "
                "Format the column as text, and type it again"
            )
        # A workbook's text cell is what was typed. CSV cannot tell.
        if row.delimiter:
            notes.add(DATE, text)
            return None
    if re.fullmatch(r"-?\d+\.\d{10,17}", text) and repr(float(text)) == text:
        return without_noise(float(text))
    return answer


def _with_comma(text: str, delimiter: str, notes: Notes, decimal_comma: bool | None) -> str | None:
    if decimal_comma:
        return re.sub(r"(?<=\d)[. \xa0\u202f](?=\d{3})", "", text).replace(",", ".")
    # Spreadsheets separate with semicolons where the comma is the decimal sign.
    if decimal_comma is None and delimiter == ";" and not _THOUSANDS.fullmatch(text):
        notes.add(COMMA_LEFT_OUT, text)
        return None
    if decimal_comma is None and (delimiter == ";" or not _THOUSANDS.fullmatch(text)):
        notes.add(COMMA_KEPT, text)
    return text
