"""What `serve-model` accepts and answers."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.core.validation import MAX_STEPS, Text, storable
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.text.solutions import Solution

MAX_SOLUTIONS = 1000
MAX_CHARACTERS = 200_000
MAX_BODY_BYTES = 32_000_000
TOKEN_VARIABLE = "STEPMARK_MODEL_TOKEN"
# Every reply names the weights behind it, so that a client notices a server that was given another model.
FINGERPRINT_HEADER = "X-Stepmark-Model"


class Health(BaseModel):
    """The answer to `GET /healthz`."""

    server: str = Field(pattern="stepmark")
    kind: Kind
    max_tokens: int
    fingerprint: str
    device: str
    limits: dict[str, int]
    queued: int


class SolutionInput(BaseModel):
    problem: Text | None = Field(default=None, max_length=MAX_CHARACTERS)
    completion: Text | None = Field(default=None, max_length=MAX_CHARACTERS)
    steps: list[Text] | None = Field(default=None, max_length=MAX_STEPS)
    messages: list[dict[str, Any]] | None = Field(default=None, max_length=MAX_STEPS)

    @model_validator(mode="after")
    def _has_one_solution(self) -> Self:
        if [self.completion, self.steps, self.messages].count(None) != 2:
            raise ValueError("Give one of `steps`, `completion` and `messages`")
        try:
            problem, solution = self.solution()
        except Refusal as refusal:
            raise ValueError(str(refusal)) from None
        if is_too_long(problem, solution):
            raise ValueError(f"A problem and a solution may each have {MAX_CHARACTERS:,} characters")
        return self

    def solution(self) -> Solution:
        if self.messages is not None:
            return solution_of_messages(self.messages, self.problem)
        if self.problem is None:
            raise Refusal("`problem` is missing")
        return self.problem, self.steps if self.steps is not None else self.completion or ""


class ScoreRequest(BaseModel):
    solutions: list[SolutionInput] = Field(max_length=MAX_SOLUTIONS)


def is_too_long(problem: str, solution: str | Sequence[str]) -> bool:
    steps = [solution] if isinstance(solution, str) else solution
    return len(steps) > MAX_STEPS or max(len(problem), sum(map(len, steps))) > MAX_CHARACTERS


def solution_of_messages(messages: Sequence[Mapping[str, Any]], problem: str | None = None) -> Solution:
    """Read a lone assistant turn as a completion of the user's turn, or of `problem` if there is none."""
    turns = [(turn.get("role"), turn.get("content")) for turn in messages if turn.get("role") != "system"]
    match turns:
        case [("user", str(asked)), ("assistant", str(reply))] if not messages[-1].get("tool_calls"):
            return storable(asked), storable(reply)
        case [("assistant", str(reply))] if problem is not None and not messages[-1].get("tool_calls"):
            return problem, storable(reply)
    raise Refusal(
        "`messages` should be a user's turn and one assistant turn, each with text as its `content`"
    )


def as_json(result: ScoredSolution) -> dict[str, Any]:
    return {"score": result.score, "step_scores": result.step_scores, **vars(result)}
