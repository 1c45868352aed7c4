"""Math-Shepherd's rows: `input` has a marker after each step, where `label` has + or -."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, Trajectory
from rewardmodel.core.validation import Text, validated
from rewardmodel.formats.trl import rated_path

MARKER = "ки"
RATINGS = {"+": Rating.POSITIVE, "-": Rating.NEGATIVE}
_NUMBER = re.compile(r"Step \d+:\s*")
_HEADING = re.compile(r"Step 1:[\s#*]*\Z")
_FIRST_STEP = re.compile(r"(?<!\S)Step 1:")


class MarkedRow(BaseModel):
    input: Text
    label: Text


def recognises(row: dict[str, Any]) -> bool:
    text = row.get("input")
    return isinstance(text, str) and MARKER in text and isinstance(row.get("label"), str)


def to_plain(row: dict[str, Any]) -> dict[str, Any]:
    read = validated(MarkedRow, row)
    steps, ratings = _marked(read.input.strip(), read.label.strip())
    starts = list(_FIRST_STEP.finditer(steps[0])) if steps else []
    if not starts:
        raise Refusal(f"`input` needs the problem, then steps from `Step 1:` on that each end in {MARKER}")
    # A problem may list steps of its own, and a step may have a heading that numbers it again.
    first = next(
        start
        for start in reversed(starts)
        if start is starts[0] or not _HEADING.search(steps[0], 0, start.start())
    )
    problem, steps[0] = steps[0][: first.start()], steps[0][first.start() :]
    bare = [step[number.end() :] if (number := _NUMBER.match(step)) else step for step in steps]
    rest = {key: value for key, value in row.items() if key not in MarkedRow.model_fields}
    return {**rest, "problem": problem, "steps": bare, "ratings": ratings}


def _marked(text: str, label: str) -> tuple[list[str], list[Rating]]:
    """Russian words end in the marker's letters too, so only `label` can say which ones are markers."""
    *pieces, tail = text.split(MARKER)
    steps, ratings, start, at = [], [], 0, 0
    for piece in pieces:
        end = at + len(piece)
        sign = label[end : end + 1]
        if not label.startswith(piece, at) or not (sign in RATINGS or label.startswith(MARKER, end)):
            break
        at = end + (1 if sign in RATINGS else len(MARKER))
        if sign in RATINGS:
            steps.append(label[start:end].strip())
            ratings.append(RATINGS[sign])
            start = at
    else:
        if label[at:] == tail:
            return [*steps, *filter(None, [label[start:].strip()])], ratings
    raise Refusal(f"`label` should be the same as `input`, with + or - in place of each {MARKER}")


def write(trajectory: Trajectory, lowest_good: Rating) -> Iterator[str]:
    steps = [
        (text if text.startswith(f"Step {number}:") else f"Step {number}: {text}", rating)
        for number, (text, rating) in enumerate(rated_path(trajectory), start=1)
    ]
    if steps:
        marked = "\n".join(f"{text} {MARKER}" for text, _ in steps)
        signed = "\n".join(f"{text} {'+' if rating >= lowest_good else '-'}" for text, rating in steps)
        row = {"input": f"{trajectory.problem} {marked}", "label": f"{trajectory.problem} {signed}"}
        yield json.dumps(row) + "\n"
