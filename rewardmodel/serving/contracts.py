"""What `serve-model` accepts and answers."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.core.validation import MAX_STEPS, Text
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.text.conversations import Conversation, are_messages
from rewardmodel.text.solutions import Pair, as_pair

MAX_SOLUTIONS = 1000
MAX_CHARACTERS = 200_000
MAX_MESSAGES = 3 * MAX_STEPS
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
    messages: list[dict[str, Any]] | None = Field(default=None, max_length=MAX_MESSAGES)
    tools: Any = None
    """With this, even if it is an empty list, a lone reply is one step of a conversation."""
    system: Any = None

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

    def solution(self) -> Pair:
        if self.messages is not None:
            return self._of_messages()
        if self.problem is None:
            raise Refusal("`problem` is missing")
        return self.problem, self.steps if self.steps is not None else self.completion or ""

    def _of_messages(self) -> Pair:
        if not are_messages(self.messages):
            raise Refusal("`messages` should be a list of turns, each with a `role`")
        problem, solution = as_pair(dict(self))
        if isinstance(solution, Conversation) and not solution.steps:
            raise Refusal("`messages` has no assistant turn to score")
        if not (problem or (isinstance(solution, Conversation) and solution.problem)):
            raise Refusal("`messages` should have a user's turn, unless `problem` is given")
        return problem, solution


class ScoreRequest(BaseModel):
    solutions: list[SolutionInput] = Field(max_length=MAX_SOLUTIONS)


def is_too_long(problem: str, solution: str | Sequence[str] | Conversation) -> bool:
    contexts: Sequence[str] = ()
    if isinstance(solution, Conversation):
        if len(solution.messages) > MAX_MESSAGES:
            return True
        problem, solution, contexts = solution.model_input(problem)
    steps = [solution] if isinstance(solution, str) else solution
    return len(steps) > MAX_STEPS or max(len(problem), sum(map(len, (*steps, *contexts)))) > MAX_CHARACTERS


def as_input(problem: str, solution: str | Sequence[str] | Conversation) -> dict[str, Any]:
    """What a client sends, for `SolutionInput` to read."""
    if isinstance(solution, Conversation):
        return {"problem": problem, "tools": [], **solution.record()}
    return {"problem": problem, "completion" if isinstance(solution, str) else "steps": solution}


def as_json(result: ScoredSolution) -> dict[str, Any]:
    return {"score": result.score, "step_scores": result.step_scores, **vars(result)}
