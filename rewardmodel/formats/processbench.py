"""ProcessBench's rows: `label` is the index of the first wrong step, or -1 for none."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import FinishReason, Rating, first_error
from rewardmodel.core.validation import validated
from rewardmodel.formats.entries import Judged
from rewardmodel.formats.plain import Texts

NO_ERROR = -1
_INDEX = re.compile(r"-?\d+(\.0+)?")


class FirstErrorRow(BaseModel):
    steps: Texts
    label: int
    final_answer_correct: bool | None = None


def recognises(row: dict[str, Any]) -> bool:
    label = row.get("label")
    is_index = type(label) in (int, float) or (isinstance(label, str) and _INDEX.fullmatch(label))
    return bool(is_index) and "steps" in row and "ratings" not in row


def to_plain(row: dict[str, Any]) -> dict[str, Any]:
    read = validated(FirstErrorRow, row)
    count = len(read.steps or ())
    if not NO_ERROR <= read.label < count:
        raise Refusal(f"`label` is {read.label}, and should be -1 or the index of one of the {count} steps")
    good = [Rating.POSITIVE] * (count if read.label == NO_ERROR else read.label)
    ratings = good if read.label == NO_ERROR else [*good, Rating.NEGATIVE]
    rest = {key: value for key, value in row.items() if key not in ("label", "final_answer_correct")}
    return {"correct": read.final_answer_correct, **rest, "ratings": ratings}


def write(judged: Judged) -> Iterator[str]:
    """Yield the label's row, unless it neither finds an error nor finds the solution clean."""
    entry, sample, [record, *_] = judged
    label = record.label()
    path = label.path()
    error, steps = first_error([step.taken.rating for step in path]), [step.taken.text for step in path]
    if error is not None or (steps and label.finish_reason is FinishReason.SOLUTION and label.has_verdict):
        # A labeler may have gone on from another step than the solution's own.
        own = (sample.steps or [])[: len(steps)] == steps
        row = {
            "id": "" if sample.external_id is None else str(sample.external_id),
            "generator": sample.generator,
            "problem": entry.problem,
            "steps": sample.steps if own else steps,
            "final_answer_correct": sample.correct if own else None,
            "label": NO_ERROR if error is None else error,
        }
        yield json.dumps(row) + "\n"
