"""TRL's stepwise supervision: a prompt, completions, and a boolean for each."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Rating, Trajectory
from rewardmodel.core.validation import validated
from rewardmodel.formats.literals import listed_values
from rewardmodel.formats.plain import Texts


class StepwiseRow(BaseModel):
    completions: Texts
    labels: Annotated[list[bool], BeforeValidator(listed_values)]


def recognises(row: dict[str, Any]) -> bool:
    return row.get("labels") is not None and row.get("completions") is not None


def to_plain(row: dict[str, Any]) -> dict[str, Any]:
    read = validated(StepwiseRow, row)
    if len(read.labels) != len(read.completions or ()):
        raise Refusal(f"`labels` has {len(read.labels)} values for {len(read.completions or ())} completions")
    rest = {key: value for key, value in row.items() if key not in StepwiseRow.model_fields}
    return {**rest, "steps": read.completions, "ratings": [1 if good else -1 for good in read.labels]}


def rated_path(trajectory: Trajectory) -> list[tuple[str, Rating]]:
    """A boolean cannot say "unrated", so the path ends before the first step without a rating."""
    path = []
    for text, rating in zip(trajectory.steps, trajectory.ratings, strict=False):
        if rating is None:
            break
        path.append((text, rating))
    return path


def write(trajectory: Trajectory, lowest_good: Rating) -> Iterator[str]:
    """A line for the path, and one for each alternative."""
    path = rated_path(trajectory)
    branches = [
        [*path[: other.position], (other.text, other.rating)]
        for other in trajectory.alternatives
        if other.position <= len(path)
    ]
    for steps in filter(None, [path, *branches]):
        row = {
            "prompt": trajectory.problem,
            "completions": [text for text, _ in steps],
            "labels": [rating >= lowest_good for _, rating in steps],
        }
        yield json.dumps(row) + "\n"
