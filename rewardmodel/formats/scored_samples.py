"""The scored test samples that were published with PRM800K. Their `answer` is the model's."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from rewardmodel.core.records import Rating, StepProbabilities
from rewardmodel.core.validation import validated

_RENAMED = {"answer": "given_answer", "ground_truth_answer": "answer", "is_correct": "correct"}


class ScoredRow(BaseModel):
    rating_probs: list[dict[Literal["-1", "0", "1"], Annotated[float, Field(ge=0, le=1)]]]


def recognises(row: dict[str, Any]) -> bool:
    return "rating_probs" in row


def to_plain(row: dict[str, Any]) -> dict[str, Any]:
    steps: list[Any] = validated(ScoredRow, row).rating_probs
    probabilities = [StepProbabilities(*(step.get(str(r.value), 0.0) for r in Rating)) for step in steps]
    renamed = {_RENAMED.get(key, key): value for key, value in row.items() if key != "rating_probs"}
    if not row.get("answer"):
        # As an outcome, this would let a sample with no answer be chosen.
        renamed.pop("correct", None)
    return {**renamed, "step_probabilities": probabilities}
