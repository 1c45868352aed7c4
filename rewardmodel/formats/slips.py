"""What gets into a file by the way it was made: lost backslashes, missing values and a row of totals."""

import re

from rewardmodel.core.errors import Refusal
from rewardmodel.formats.containers.rows import Row
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.keys import EXTRA_KEYS, Fields
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.formats.reference_answers import MISSING_VALUE

TOTAL = Note("Rows of totals, which are left out", "")
LOST_BACKSLASH = Note(
    "Rows in which a LaTeX command has lost its backslash to a control character",
    "They are kept as they are.",
)
_TOTAL = re.compile(
    r"((grand |sub-?)?totals?|sum|average|mean|count|summe|gesamt|totale|totaal|итого|[合总總][计計])"
    r"( \(?\d+\)?)?:?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-−+$€£]?[\d.,/ ]*%?|=.*|#.*")
# What JSON makes of \boxed, \frac, \times and \right. \neq and \tan are told from words only in a formula.
_ESCAPED = re.compile(
    r"\x08[a-z]{2}|\f(?:rac|orall)|\t(?:imes|heta|frac|riangle|ilde|ext(?:bf|it)?(?=\{))(?![a-z])"
    r"|\r(?:ight|ho\b|angle|floor|ceil)"
)
_ESCAPED_IN_A_FORMULA = re.compile(
    r"\$[^$\n\t]{0,80}+(\n(?:eq?|u|abla|otin)|\t(?:an|au|o))(?![\w).:])[^$\n=]{0,80}+\$(?!\d)"
)
_MAY_BE_EMPTY = (
    "problem",
    "completion",
    "completions",
    "steps",
    "ratings",
    "correct",
    "score",
    "step_scores",
)


def is_a_total(row: Row) -> bool:
    if not row.columns:
        return False
    label, *rest = map(str, row.value.values())
    return bool(_TOTAL.fullmatch(label)) and all(_NUMBER.fullmatch(cell) for cell in rest)


def drop_missing_values(fields: Fields) -> None:
    """A data frame's NaN and a spreadsheet's #N/A are empty cells."""
    keys = (
        *_MAY_BE_EMPTY,
        *EXTRA_KEYS,
        "split",
        "given_answer",
        "truncated",
        "tools",
        "step_labels",
        "task_id",
    )
    for key in keys if fields.row.columns else ():
        if isinstance(value := fields.values.get(key), str) and MISSING_VALUE.fullmatch(value):
            fields.values[key] = None


def check_backslashes(entry: Entry, fields: Fields, notes: Notes) -> None:
    r"""In JSON, `\times` with one backslash is a tab and "imes"."""
    # The entry's own problem and answer are stripped, which takes a leading tab or form feed off.
    texts = [str(fields.values.get(key)) for key in ("problem", "answer")]
    for sample in entry.samples:
        texts += sample.steps or [sample.completion]
    text = "\0".join(texts)
    found = _ESCAPED.search(text) if any(map(text.__contains__, "\b\f\t\r")) else None
    # A row that doubles its other backslashes was written by a program, which was given this text.
    by_hand = "\\" not in text
    if not found and by_hand and "$" in text:
        found = _ESCAPED_IN_A_FORMULA.search(text)
    if found:
        command = found[found.lastindex or 0].encode("unicode_escape").decode().replace("x08", "b")
        command = command.replace("x0c", "f")
        if by_hand and not fields.row.columns:
            raise Refusal(
                f"`{command}…` has one backslash, which JSON reads as a control character. Double them all"
            )
        notes.add(LOST_BACKSLASH, command)
