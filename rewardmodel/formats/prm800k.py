"""PRM800K records, as OpenAI published them."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from rewardmodel.formats.entries import Entry, Record, Sample
from rewardmodel.labels import Label
from rewardmodel.records import Mode
from rewardmodel.validation import MAX_STEPS, Text, digest, validated

SCREENING_GENERATION = -1
# For a person's label that came without a name. Other labels give their source as the labeler, such as
# `simulated` or `model:judge`.
UNKNOWN_LABELER = "00000000-0000-0000-0000-000000000000"
NOT_PEOPLE = ("model", "simulated")


class Question(BaseModel, coerce_numbers_to_str=True):
    problem: Text = Field(pattern=r"\S")
    ground_truth_solution: Text | None = None
    ground_truth_answer: Text | None = None
    pre_generated_steps: list[Text] | None = Field(default=None, max_length=MAX_STEPS)
    pre_generated_answer: Text | None = None
    pre_generated_verifier_score: float | None = None


class Prm800kRow(BaseModel):
    labeler: str | None = None
    timestamp: str | None = None
    generation: int | None = Field(default=None, ge=SCREENING_GENERATION, lt=2**31)
    is_quality_control_question: bool = False
    is_initial_screening_question: bool = False
    question: Question
    label: Label


def recognises(keys: dict[str, Any]) -> bool:
    return isinstance(keys.get("question"), dict) and "problem" not in keys


def read(data: dict[str, Any]) -> Entry:
    row = validated(Prm800kRow, data)
    question = row.question
    document = json.dumps(data["label"], default=str)
    record = Record(
        header=json.dumps({key: value for key, value in data.items() if key != "label"}, default=str),
        document=document,
        labeler=row.labeler,
        label=row.label,
        mode=Mode.PHASE_1 if question.pre_generated_steps is None else Mode.PHASE_2,
        generation=row.generation,
        quality_control=row.is_quality_control_question,
        screening=row.is_initial_screening_question,
        fingerprint=fingerprint(row.labeler, row.timestamp, document),
    )
    steps = question.pre_generated_steps or [step.taken.text for step in row.label.path()]
    sample = Sample(steps=steps, given_answer=question.pre_generated_answer, record=record)
    answer = (question.ground_truth_answer or "").strip() or None
    return Entry(question.problem.strip(), answer, question.ground_truth_solution, samples=[sample])


def fingerprint(labeler: str | None, timestamp: str | None, document: str) -> str:
    """Records have no id, so this is how one is known again. A nameless label's time is only its import's."""
    nameless = (labeler or "").partition(":")[0] in (UNKNOWN_LABELER, *NOT_PEOPLE)
    return digest(document) if nameless else digest(labeler, timestamp, document)


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")


def document(label: Label) -> str:
    return json.dumps(label.model_dump(mode="json"))


def header(
    *,
    labeler: str,
    made_at: datetime,
    generation: int | None,
    quality_control: bool,
    screening: bool,
    mode: Mode,
    entry: Entry,
    steps: Sequence[str],
    given_answer: str | None,
    score: float | None,
) -> str:
    """Everything before `label`, in the published order."""
    question = Question.model_construct(
        problem=entry.problem,
        ground_truth_solution=entry.reference_solution,
        ground_truth_answer=entry.answer,
        pre_generated_steps=list(steps),
        pre_generated_answer=given_answer,
        pre_generated_verifier_score=score,
    )
    keys = {"problem", "ground_truth_answer"} if mode is Mode.PHASE_1 else None
    return json.dumps(
        {
            "labeler": labeler,
            "timestamp": timestamp(made_at),
            "generation": None if mode is Mode.PHASE_1 else generation,
            "is_quality_control_question": quality_control,
            "is_initial_screening_question": screening,
            "question": question.model_dump(include=keys),
        }
    )


def write(header: str, document: str) -> str:
    return f'{header[:-1]}, "label": {document}}}\n'
