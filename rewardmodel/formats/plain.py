"""The plain format: a problem a row, with any solutions, ratings and scores."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, model_validator

from rewardmodel.core.records import Rating, Split, StepProbabilities
from rewardmodel.core.validation import MAX_STEPS, Text, storable, validated
from rewardmodel.formats.entries import Entry, Sample

_SPLIT_NAMES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation"}


def _scalar_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return format(Decimal(str(value).removesuffix(".0")), "f")
    if isinstance(value, date):
        raise ValueError("A spreadsheet has made a date of it. Format the column as text, and type it again")
    return storable(value)


def _listed_texts(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(value)
    # As pandas saves a list. With no commas, as it saves an array, Python would join the texts.
    unreadable = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
    with suppress(*unreadable), warnings.catch_warnings(action="error"):
        if repr(texts := ast.literal_eval(value)) == value:
            return texts
    raise ValueError('Write a JSON list such as ["first", "second"], or use `completion`')


def listed_values(value: Any) -> Any:
    if isinstance(value, str):
        text = value.replace("\N{MINUS SIGN}", "-").strip("[] ").rstrip(",;| ")
        cells = re.split(r"\s*[,;|]\s*|\s+", text) if text else []
        return [None if cell in ("", "null", "None") else cell for cell in cells]
    return [value] if isinstance(value, int | float) else value


def _decimal_point(value: Any) -> Any:
    """`0,5` is a half. `1,250` could be either thing, and is left to be refused."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))", value)
    return value.replace(",", ".") if is_decimal else value


def _rating(value: Any) -> Any:
    if isinstance(value, bool):
        # False might mean neutral or negative.
        raise ValueError("Input should be -1, 0 or 1")
    return value


def _split(value: Any) -> Any:
    name = value.strip().lower() if isinstance(value, str) else value
    return _SPLIT_NAMES.get(name, name) if isinstance(name, str) else name


ScalarText = Annotated[str | None, BeforeValidator(_scalar_text)]
Texts = Annotated[list[Text] | None, BeforeValidator(_listed_texts)]
Ratings = Annotated[list[Annotated[Rating, BeforeValidator(_rating)] | None], BeforeValidator(listed_values)]
Chance = Annotated[FiniteFloat, Field(ge=0, le=1)]
StepScores = Annotated[list[Chance], BeforeValidator(listed_values)]


class PlainRow(BaseModel):
    problem: ScalarText
    answer: ScalarText = None
    steps: Texts = Field(default=None, max_length=MAX_STEPS)
    completion: ScalarText = None
    completions: Texts = None
    thinking: Text | None = None
    truncated: bool | None = None
    ratings: Ratings | None = None
    labeler: ScalarText = None
    correct: bool | None = None
    given_answer: ScalarText = None
    id: Annotated[Any, BeforeValidator(lambda v: v if isinstance(v, int) else _scalar_text(v))] = None
    split: Annotated[Split | None, BeforeValidator(_split)] = None
    generator: ScalarText = None
    step_scores: StepScores | None = None
    step_probabilities: list[tuple[Chance, Chance, Chance]] | None = None
    score: Annotated[FiniteFloat | None, BeforeValidator(_decimal_point)] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.problem or "").strip():
            raise ValueError("`problem` is empty")
        if not isinstance(self.id, str | int | None):
            raise ValueError("`id` should be text or a number")
        single = self.steps is not None or self.completion is not None
        if single and self.completions is not None:
            raise ValueError("give `completions`, or one solution in `steps` or `completion`, not both")
        for name in ("ratings", "step_scores", "step_probabilities", "score", "correct"):
            if not single and getattr(self, name) is not None:
                raise ValueError(f"`{name}` needs one solution in `steps` or `completion`")
        return self


KEYS = tuple(PlainRow.model_fields)
# Metadata under one of these names would be read as more than that.
MEANINGFUL = {*KEYS, "choices", "options", "label", "rating_probs", "stepmark_format"}


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip()).casefold()


def read(known: dict[str, Any], others: dict[str, Any]) -> Entry:
    row = validated(PlainRow, known)
    entry = Entry((row.problem or "").strip(), (row.answer or "").strip() or None, None, row.split, others)
    common: dict[str, Any] = {"generator": row.generator or "", "external_id": row.id}
    if row.completions is not None:
        entry.samples = [Sample(completion=text, **common) for text in row.completions]
    elif row.steps is not None or row.completion is not None:
        probabilities = [StepProbabilities(*step) for step in row.step_probabilities or ()]
        sample = Sample(
            steps=row.steps,
            completion=(row.completion or "") if row.steps is None else "",
            thinking=row.thinking or "",
            truncated=bool(row.truncated),
            given_answer=row.given_answer,
            correct=row.correct,
            step_scores=[step.score for step in probabilities] or row.step_scores or None,
            probabilities=probabilities or None,
            score=row.score,
            ratings=row.ratings or None,
            labeler=row.labeler or "",
            **common,
        )
        entry.samples = [sample]
    elif row.id is not None:
        entry.metadata["id"] = row.id
    return entry


def row_of(entry: Entry, sample: Sample) -> dict[str, Any]:
    row = {
        "problem": entry.problem,
        "answer": entry.answer,
        "steps": sample.steps,
        "given_answer": sample.given_answer,
        "correct": sample.correct,
        "split": entry.split,
    }
    optional: Sequence[tuple[str, Any]] = (
        ("id", sample.external_id),
        ("generator", sample.generator or None),
        ("thinking", sample.thinking or None),
        ("truncated", sample.truncated or None),
        ("step_scores", sample.step_scores),
        ("score", sample.score),
    )
    return row | {key: value for key, value in optional if value is not None}


def write(entry: Entry, sample: Sample) -> str:
    """One solution as a line that `read` takes again."""
    kept = {f"kept_{key}" if key_of(key) in MEANINGFUL else key: v for key, v in entry.metadata.items()}
    return json.dumps(row_of(entry, sample) | kept) + "\n"
