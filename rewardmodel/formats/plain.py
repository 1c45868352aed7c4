"""The plain format: a problem a row, with any solutions, ratings and scores."""

import json
import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, model_validator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, Split, StepProbabilities
from rewardmodel.core.validation import MAX_STEPS, Text, storable, validated
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.formats.literals import listed_texts, listed_values, parsed
from rewardmodel.formats.paths import key_of

_SPLIT_NAMES = {"training": "train", "val": "validation", "valid": "validation", "dev": "validation"}


def _scalar_text(value: Any) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return format(Decimal(str(value).removesuffix(".0")), "f")
    if isinstance(value, date):
        raise ValueError("A spreadsheet has made a date of it. Format the column as text, and type it again")
    return value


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


def _group(value: Any) -> Any:
    name = value if type(value) is int else _scalar_text(value)
    if not isinstance(name, str | int | None):
        raise ValueError("Input should be text or a number")
    return name.strip() or None if isinstance(name, str) else name


Group = Annotated[Any, BeforeValidator(_group)]
ScalarText = Annotated[str | None, BeforeValidator(_scalar_text)]
Texts = Annotated[list[Text] | None, BeforeValidator(listed_texts)]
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
    step_probabilities: Annotated[list[tuple[Chance, Chance, Chance]] | None, BeforeValidator(parsed)] = None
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
        for name in () if single else ("ratings", "step_scores", "step_probabilities", "score", "correct"):
            if getattr(self, name) is not None:
                raise ValueError(f"`{name}` needs one solution in `steps` or `completion`")
        return self


KEYS = tuple(PlainRow.model_fields)
# Metadata under one of these names would be read as more than that.
MEANINGFUL = {*KEYS, "choices", "options", "label", "rating_probs", "stepmark_format"}
MEANINGFUL_IN_A_CONVERSATION = {"tools", "system", "step_labels", "failures", "group", "corrected_steps"}


def read(known: dict[str, Any], others: dict[str, Any]) -> Entry:
    lists = _parallel_lists(known)
    row = validated(PlainRow, {key: known[key] for key in known if key not in lists} if lists else known)
    entry = Entry((row.problem or "").strip(), (row.answer or "").strip() or None, None, row.split, others)
    if row.completions is not None and lists:
        for key, values in lists.items():
            if len(values) != len(row.completions):
                raise Refusal(f"`{key}` has {len(values)} values for {len(row.completions)} completions")
        shared = {"problem": row.problem, "generator": row.generator, "id": row.id}
        for index, text in enumerate(row.completions):
            own = {
                key: values[index] if values[index] == values[index] else None
                for key, values in lists.items()
            }
            entry.samples.append(_sample(validated(PlainRow, {**shared, **own, "completion": text})))
    elif row.completions is not None:
        common: dict[str, Any] = {"generator": row.generator or "", "external_id": row.id}
        entry.samples = [Sample(completion=text, **common) for text in row.completions]
    elif row.steps is not None or row.completion is not None:
        entry.samples = [_sample(row)]
    elif row.id is not None:
        entry.metadata["id"] = row.id
    return entry


def _parallel_lists(known: dict[str, Any]) -> dict[str, list[Any]]:
    """The keys that have a value for each of the row's `completions`."""
    if known.get("completions") is None:
        return {}
    lists = {key: listed_values(known.get(key)) for key in ("correct", "score")}
    lists |= {key: parsed(known.get(key)) for key in ("id", "generator", "truncated")}
    lists["given_answer"] = known.get("given_answer")
    lists = {key: values for key, values in lists.items() if isinstance(values, list)}
    scores = lists.get("score")
    # Qwen2.5-Math's harness calls its outcomes scores.
    if scores and "correct" not in lists and all(isinstance(score, bool) for score in scores):
        lists |= {"correct": scores, "score": [None] * len(scores)}
    return lists


def _sample(row: PlainRow) -> Sample:
    probabilities = [StepProbabilities(*step) for step in row.step_probabilities or ()]
    return Sample(
        steps=row.steps,
        completion=(row.completion or "") if row.steps is None else "",
        thinking=row.thinking or "",
        truncated=bool(row.truncated),
        generator=row.generator or "",
        external_id=row.id,
        given_answer=row.given_answer,
        correct=row.correct,
        step_scores=[step.score for step in probabilities] or row.step_scores or None,
        probabilities=probabilities or None,
        score=row.score,
        ratings=row.ratings or None,
        labeler=row.labeler or "",
    )


def row_of(entry: Entry, sample: Sample) -> dict[str, Any]:
    row = {
        "problem": entry.problem,
        "answer": entry.answer,
        "steps": sample.steps,
        "given_answer": sample.given_answer,
        "correct": sample.correct,
        "split": entry.split,
    }
    if conversation := sample.conversation:
        # Beside `steps`, the messages would be read as metadata.
        del row["steps"]
        # Without ratings or tools, a lone reply would be read as a plain completion.
        row = conversation.record() | ({} if conversation.lone_reply() is None else {"ratings": []}) | row
    optional: Sequence[tuple[str, Any]] = (
        ("group", entry.group),
        ("id", sample.external_id),
        ("generator", sample.generator or None),
        ("thinking", sample.thinking or None),
        ("truncated", sample.truncated or None),
        ("step_scores", sample.step_scores),
        ("score", sample.score),
    )
    return row | {key: value for key, value in optional if value is not None}


def metadata_beside(row: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    """Metadata under names that neither replace one of the row's keys nor give it another meaning."""
    taken = MEANINGFUL | set(row) | (MEANINGFUL_IN_A_CONVERSATION if "messages" in row else set())
    return {f"kept_{key}" if key_of(key) in taken else key: value for key, value in metadata.items()}


def write(entry: Entry, sample: Sample) -> str:
    """One solution as a line that the reader takes again."""
    row = row_of(entry, sample)
    return json.dumps(row | metadata_beside(row, entry.metadata)) + "\n"
