"""Multiple choice. The choices become part of the problem's text, and the answer a letter."""

import re
from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel, Field

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import validated
from rewardmodel.formats.keys import Fields
from rewardmodel.formats.literals import parsed
from rewardmodel.formats.notes import Note, Notes
from rewardmodel.formats.plain import ScalarText, Texts
from rewardmodel.formats.reference_answers import DATE_TEXT, MISSING_VALUE

# The grader knows these letters as choices.
LETTERS = ascii_uppercase[:10]
MISSING = Note(
    "Answers that are a choice's letter, though the problem shows no choices",
    "If the file has them, map their column to `choices`, or name their columns A, B, C and so on.",
)
DATED = Note("Problems with a choice that looks like a date", "Check that it was not typed as a fraction.")
_LIST_NAME = re.compile(r"(?:answer_?|mc_)?(?:choices|options)")
_COLUMN_NAME = re.compile(r"(option|opt|op|choice|answer|ans)?[_(]?([a-j]|\d\d?)[.)]?")
_ANSWER_NAMES = ("answerkey", "answer_key", "answer_idx", "answer_letter", "correct_option", "correct_choice")
_LABEL = r"(?<![^\s,;|])\(?{} ?[.):]\s*"


class ChoiceRow(BaseModel, coerce_numbers_to_str=True):
    problem: ScalarText
    choices: Texts = Field(min_length=2, max_length=len(LETTERS))


def merge(fields: Fields, notes: Notes) -> bool:
    """Put the row's choices into its problem, and say whether it has any."""
    values = fields.values
    as_a_list = isinstance(parsed(values.get("choices")), list)
    keys, labelled = _in_one_key(fields) or _in_columns(fields) or ([], {})
    if not keys:
        if not values.get("choices"):
            note_if_missing(values, notes)
            return False
        # It is refused below, with the cause.
        keys = ["choices"]
    if not as_a_list and labelled and _are_listed(labelled, str(values["problem"])):
        values.pop("choices", None)
        return True
    if fields.lacks("answer") and (name := next((n for n in _ANSWER_NAMES if not fields.lacks(n)), None)):
        fields.rename(name, "answer", values[name])
    given = list(labelled.values()) or values["choices"]
    read = validated(ChoiceRow, {"problem": values["problem"], "choices": given})
    choices = dict(zip(LETTERS, read.choices or (), strict=False))
    if fields.row.delimiter and (date := next(filter(DATE_TEXT.fullmatch, choices.values()), None)):
        notes.add(DATED, date)
    listed = "\n".join(f"({letter}) {text}" for letter, text in choices.items())
    values["problem"] = f"{(read.problem or '').strip()}\n\n{listed}"
    if not fields.lacks("answer"):
        values["answer"] = _letter(values["answer"], choices, list(labelled))
    for key in keys:
        fields.use(key, "choices")
    return True


def _in_one_key(fields: Fields) -> tuple[list[str], dict[str, Any]] | None:
    for key in sorted(filter(_LIST_NAME.fullmatch, fields.values), key=lambda key: key != "choices"):
        if not (value := fields.values[key]):
            continue
        if labelled := _labelled(parsed(value)):
            return [key], labelled
        if isinstance(value, str) and (texts := _separated(value)):
            labelled = dict(zip(ascii_uppercase, texts, strict=False))
            # "fast, greedy" may be some other kind of options.
            if key == "choices" or _fits(fields.values.get("answer"), labelled):
                return [key], labelled
        if _is_letter(fields.values.get("answer")) and not _shows_choices(fields.values):
            raise Refusal(f'write the choices in `{fields.names[key]}` as a JSON list, such as ["4", "5"]')
    return None


def _labelled(value: Any) -> dict[str, Any]:
    """Choices by their labels, from a list, an object, or a text such as `A) 4 B) 5`."""
    if isinstance(value, dict) and isinstance(texts := value.get("text"), list):
        labels = value.get("label")
        return dict(
            zip(map(str, labels if isinstance(labels, list) else ascii_uppercase), texts, strict=False)
        )
    if isinstance(value, dict):
        given = {str(label).upper(): text for label, text in value.items() if text is not None}
        return dict(sorted(given.items())) if _is_a_series(given) else {}
    if isinstance(value, list):
        texts = [item.get("text") if isinstance(item, dict) else item for item in value]
        return dict(zip(ascii_uppercase, texts, strict=False))
    if not (isinstance(value, str) and re.match(_LABEL.format("A"), value, re.IGNORECASE)):
        return {}
    found, rest = {}, re.sub(_LABEL.format("A"), "", value, count=1, flags=re.IGNORECASE)
    for letter, following in zip(LETTERS, ascii_uppercase[1:], strict=False):
        text, *more = re.split(_LABEL.format(following), rest, maxsplit=1, flags=re.IGNORECASE)
        found[letter] = text.rstrip(",;| \n")
        if not more:
            break
        rest = more[0]
    return found


def _separated(text: str) -> list[str]:
    separator = next((mark for mark in ("\n", "|", ";", ",") if mark in text), None)
    is_plain = separator and not text.startswith(("[", "{"))
    return [part.strip() for part in text.split(separator) if part.strip()] if is_plain else []


def _is_a_series(labels: Any) -> bool:
    count = len(labels)
    series = (LETTERS[:count], map(str, range(count)), map(str, range(1, count + 1)))
    return count > 1 and any(set(labels) == set(one) for one in series)


def _in_columns(fields: Fields) -> tuple[list[str], dict[str, Any]] | None:
    """Columns such as A to D, or `option_1` to `option_4`."""
    groups: dict[str, dict[str, str]] = {}
    for key, value in fields.values.items():
        name = _COLUMN_NAME.fullmatch(key)
        if name and isinstance(value, str | int | float) and not MISSING_VALUE.fullmatch(str(value)):
            groups.setdefault(name[1] or "", {})[name[2].upper()] = key
    answer, problem = fields.values.get("answer"), str(fields.values["problem"])
    for prefix, keys in groups.items():
        order = sorted(keys, key=lambda label: label.zfill(2))
        labelled = {label: fields.values[keys[label]] for label in order}
        if not _is_a_series(labelled):
            continue
        # Bare letters may also name a problem's own numbers, as in "What is 3 + 4?" with a = 3 and b = 4.
        restated = all(str(text) in problem for text in labelled.values())
        capitals = len(keys) > 2 and all(fields.names[key].isupper() for key in keys.values())
        likely = (capitals or prefix.startswith("op")) and not restated and _fits(answer, labelled)
        if prefix in ("option", "choice") or _is_letter(answer) or likely:
            return list(keys.values()), labelled
    return None


def _is_letter(answer: Any) -> bool:
    return isinstance(answer, str) and re.fullmatch(r"\(?[A-Ja-j][.)]?", answer.strip()) is not None


def _fits(answer: Any, labelled: dict[str, Any]) -> bool:
    known = {*map(str, labelled.values()), *map(str, range(len(labelled)))}
    return answer is None or _is_letter(answer) or str(answer).strip() in known


def _are_listed(labelled: dict[str, Any], problem: str) -> bool:
    return all(
        re.search(rf"\b{re.escape(label)}\W{{1,4}}{re.escape(str(text).strip())}", problem, re.IGNORECASE)
        for label, text in labelled.items()
    )


def _shows_choices(values: dict[str, Any]) -> bool:
    return all(re.search(rf"\b{letter}\b", str(values["problem"]), re.IGNORECASE) for letter in "AB")


def note_if_missing(values: dict[str, Any], notes: Notes) -> None:
    answer = values.get("answer")
    if answer in tuple("ABCDE") and not re.search(rf"\b{answer}\b", str(values["problem"])):
        notes.add(MISSING, answer)


def _letter(answer: Any, choices: dict[str, str], labels: list[str]) -> str:
    written = str(answer).strip()
    if (letter := written.strip("().").upper()) in choices:
        return letter
    # Choices that are numbered in the file go by those numbers.
    numbers = labels if labels and labels[0].isdigit() else map(str, range(len(choices)))
    by_index = {letter for n, letter in zip(numbers, choices, strict=False) if written in (n, f"{n}.0")}
    by_text = {letter for letter, text in choices.items() if text.strip() == written}
    meant = by_index if by_index and not isinstance(answer, str) else by_index | by_text
    both = "{} ?[.):] *{}"
    meant = meant or {
        letter
        for letter, text in choices.items()
        if re.fullmatch(both.format(rf"\(?{letter}", re.escape(text.strip())), written)
    }
    if len(meant) > 1:
        raise Refusal(
            f"`answer` {written!r} could mean choice {' or '.join(sorted(meant))}. Write the letter"
        )
    if not meant:
        raise Refusal(f"`answer` {written!r:.40} is not a choice's letter, its text, or its index from 0")
    return meant.pop()
