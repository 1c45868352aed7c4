"""PRM800K records, as OpenAI published them."""

import json
import re
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any

from pydantic import BaseModel, Field

from rewardmodel.core.records import Mode
from rewardmodel.core.validation import MAX_STEPS, Text, digest, storable, validated
from rewardmodel.formats.containers.rows import check_nesting
from rewardmodel.formats.entries import Entry, Record, Sample
from rewardmodel.labels.labels import Label

SCREENING_GENERATION = -1
# For a person's label that came without a name. Other labels give their source as the labeler, such as
# `simulated` or `model:judge`.
UNKNOWN_LABELER = "00000000-0000-0000-0000-000000000000"
# A key of our own, which only a label has that was made with a judge's verdict in sight.
SUGGESTED = "made_with_suggestion"
NOT_PEOPLE = ("model", "simulated")
_ENCODER = json.JSONEncoder(default=str, check_circular=False)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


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


_KNOWN_KEYS = [set(shape.model_fields) for shape in (Prm800kRow, Question, Label)]


def recognises(keys: dict[str, Any]) -> bool:
    return isinstance(keys.get("question"), dict) and "problem" not in keys


def read(data: dict[str, Any]) -> Entry:
    row = validated(Prm800kRow, data)
    question = row.question
    for part, known in zip((data, data["question"], data["label"]), _KNOWN_KEYS, strict=True):
        for key in part.keys() - known:
            check_nesting(part[key])
    document = _ENCODER.encode(data["label"])
    record = Record(
        header=_ENCODER.encode({key: value for key, value in data.items() if key != "label"}),
        document=document,
        labeler=storable(row.labeler),
        made_at=_moment(row.timestamp),
        mode=Mode.PHASE_1 if question.pre_generated_steps is None else Mode.PHASE_2,
        generation=row.generation,
        quality_control=row.is_quality_control_question,
        screening=row.is_initial_screening_question,
        fingerprint=fingerprint(row.labeler, row.timestamp, document),
        tally=row.label.tally(),
        suggested=data.get(SUGGESTED) is True,
    )
    steps = question.pre_generated_steps or [step.taken.text for step in row.label.path()]
    sample = Sample(steps=steps, given_answer=question.pre_generated_answer, record=record)
    answer = (question.ground_truth_answer or "").strip() or None
    return Entry(question.problem.strip(), answer, question.ground_truth_solution, samples=[sample])


def _moment(timestamp: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(timestamp or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def fingerprint(labeler: str | None, timestamp: str | None, document: str) -> str:
    """Records have no id, so this is how one is known again. A nameless label's time is only its import's."""
    content = blake2b(document.encode(), digest_size=16).hexdigest()
    return content if is_nameless(labeler) else digest(labeler, timestamp, content)


def nameless(source: str, method: str) -> str:
    """What an export writes as the labeler of a label that names none."""
    return ":".join(filter(None, [source if source in NOT_PEOPLE else UNKNOWN_LABELER, method]))


def is_nameless(labeler: str | None) -> bool:
    """Whether this is what an export writes for a label that names no labeler."""
    return (labeler or "").partition(":")[0] in (UNKNOWN_LABELER, *NOT_PEOPLE)


def is_pseudonym(labeler: str) -> bool:
    return labeler.partition(":")[0] in NOT_PEOPLE or bool(_UUID.fullmatch(labeler))


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")


def document(label: Label) -> str:
    return json.dumps(label.model_dump(mode="json"))


def header(record: Record, entry: Entry, sample: Sample, score: float | None) -> str:
    """Everything before `label`, in the published order."""
    question = {
        "problem": entry.problem,
        "ground_truth_solution": entry.reference_solution,
        "ground_truth_answer": entry.answer,
        "pre_generated_steps": sample.steps,
        "pre_generated_answer": sample.given_answer,
        "pre_generated_verifier_score": score,
    }
    if record.mode is Mode.PHASE_1:
        question = {key: question[key] for key in ("problem", "ground_truth_answer")}
    return json.dumps(
        {
            "labeler": record.labeler,
            "timestamp": record.made_at and timestamp(record.made_at),
            "generation": None if record.mode is Mode.PHASE_1 else record.generation,
            "is_quality_control_question": record.quality_control,
            "is_initial_screening_question": record.screening,
            "question": question,
            **({SUGGESTED: True} if record.suggested else {}),
        }
    )


def write(header: str, document: str) -> str:
    return f'{header[:-1]}, "label": {document}}}\n'
