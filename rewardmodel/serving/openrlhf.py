"""OpenRLHF's remote reward contract. It sends the policy's own text, chat template and all."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from rewardmodel.core.errors import Refusal
from rewardmodel.core.validation import Text
from rewardmodel.scoring.scores import Reduce, ScoredSolution
from rewardmodel.serving.contracts import MAX_CHARACTERS, MAX_SOLUTIONS
from rewardmodel.serving.rewards import reward
from rewardmodel.text.solutions import Solution

# What opens and what closes a user's turn, in the chat templates of the usual policies.
USER_TURNS = (
    ("<|im_start|>user", "<|im_end|>"),  # Qwen, SmolLM
    ("<|start_header_id|>user<|end_header_id|>", "<|eot_id|>"),  # Llama 3
    ("<|header_start|>user<|header_end|>", "<|eot|>"),  # Llama 4
    ("<start_of_turn>user", "<end_of_turn>"),  # Gemma
    ("[INST]", "[/INST]"),  # Mistral, Llama 2
    ("<｜User｜>", "<｜Assistant｜>"),  # DeepSeek
    ("<|user|>", "<|assistant|>"),  # Phi, OLMo, GLM
)
_END_TOKEN = re.compile(r"(?:<[|｜][^<>\s]{1,40}[|｜]>|</s>|<eos>|<pad>|<end_of_turn>)\s*\Z")
# OpenRLHF cuts a long prompt from the left, and a tokenizer can change its spaces, so its end is sought.
_PROMPT_TAILS = (200, 40, 12)

_Query = Annotated[Text, Field(max_length=2 * MAX_CHARACTERS)]


class RewardRequest(BaseModel):
    """`labels` is ignored, since a PRM needs no reference answer."""

    query: list[_Query] = Field(max_length=MAX_SOLUTIONS)
    prompts: list[_Query] = Field(max_length=MAX_SOLUTIONS)

    @model_validator(mode="after")
    def _lines_up(self) -> Self:
        if len(self.query) != len(self.prompts):
            raise ValueError("`query` and `prompts` should have the same length")
        return self

    def solutions(self) -> list[Solution]:
        pairs = zip(self.query, self.prompts, strict=True)
        return [(_problem(prompt), _response(query, prompt)) for query, prompt in pairs]


def answer(results: Sequence[ScoredSolution], reduction: Reduce | None) -> dict[str, Any]:
    """A list under each key, as OpenRLHF's own server gives. It takes no null, so too long a text earns 0."""
    earned = [reward(result, reduction) for result in results]
    rewards = [value or 0.0 for value in earned]
    logs = {
        "prm_steps": [float(len(result.steps)) for result in results],
        "prm_too_long": [float(value is None) for value in earned],
    }
    return {"rewards": rewards, "scores": rewards, "extra_logs": logs}


def _problem(prompt: str) -> str:
    """The last user turn of a prompt in a known template, or else the whole prompt."""
    for opening, closing in USER_TURNS:
        if opening in prompt:
            return _without_end_tokens(prompt.rpartition(opening)[2].partition(closing)[0]).strip()
    return prompt


def _response(query: str, prompt: str) -> str:
    tail = next((tail for n in (len(prompt), *_PROMPT_TAILS) if (tail := prompt[-n:]) in query), None)
    if tail is None:
        raise Refusal("Each `query` should be its prompt followed by the response.")
    response = _without_end_tokens(query[query.index(tail) + len(tail) :])
    # Some templates open the thinking themselves, and thinking that never closes is no solution.
    return f"<think>{response}" if prompt.rstrip().endswith("<think>") else response


def _without_end_tokens(text: str) -> str:
    end = len(text)
    while token := _END_TOKEN.search(text, max(0, end - 64), end):
        end = token.start()
    return text[:end]
