"""How published sets state a problem and its answer: multiple choice, GSM8K and MATH."""

from string import ascii_uppercase
from typing import Any

from pydantic import BaseModel, Field

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import validated
from rewardmodel.formats.plain import ScalarText, Texts
from rewardmodel.text.answers import final_answer

# The grader knows these letters as choices.
LETTERS = ascii_uppercase[:10]


class ChoiceRow(BaseModel, coerce_numbers_to_str=True):
    problem: ScalarText
    choices: Texts = Field(min_length=2, max_length=len(LETTERS))
    answer: Any = None


def to_plain(row: dict[str, Any]) -> dict[str, Any]:
    if row.get("choices"):
        return _with_choices(row)
    answer = row.get("answer")
    if isinstance(answer, str) and "\n#### " in answer:
        return {"solution": answer, **row, "answer": answer.rpartition("####")[2]}
    if answer is None and "level" in row and isinstance(row.get("solution"), str):
        return {**row, "answer": final_answer(row["solution"])}
    return row


def _with_choices(row: dict[str, Any]) -> dict[str, Any]:
    """The choices become part of the problem's text, and the answer a letter."""
    read = validated(ChoiceRow, row)
    choices = dict(zip(LETTERS, read.choices or (), strict=False))
    listed = "\n".join(f"({letter}) {text}" for letter, text in choices.items())
    rest = {key: value for key, value in row.items() if key != "choices"}
    answer = None if read.answer is None else _letter(read.answer, choices)
    return {**rest, "problem": f"{(read.problem or '').strip()}\n\n{listed}", "answer": answer}


def _letter(answer: Any, choices: dict[str, str]) -> str:
    written = str(answer).strip()
    if written.strip("()").upper() in choices:
        return written.strip("()").upper()
    by_index = {letter for i, letter in enumerate(choices) if written in (str(i), f"{i}.0")}
    by_text = {letter for letter, text in choices.items() if text.strip() == written}
    meant = by_index if by_index and not isinstance(answer, str) else by_index | by_text
    if len(meant) > 1:
        raise Refusal(
            f"`answer` {written!r} could mean choice {' or '.join(sorted(meant))}. Write the letter"
        )
    if not meant:
        raise Refusal(f"`answer` {written!r:.40} is not a choice's letter, its text, or its index from 0")
    return meant.pop()
