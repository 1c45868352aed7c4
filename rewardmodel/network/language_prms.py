"""PRMs that are language models, and rate a step by the odds of the next token being `+` and not `-`."""

import re
from typing import Any

import torch
from torch import nn

from rewardmodel.core.errors import Refusal
from rewardmodel.network.encoding import Layout, PrefixTree, encode

_STEP_NUMBER = re.compile(r"\s*Step \d+:")


class VerdictTree(PrefixTree):
    """A convention's text around the steps. Each step's tokens end where the model predicts its verdict."""

    MARKER: str
    """What a user states as the step marker to choose this convention."""
    NAMES: re.Pattern[str]
    """The names of the published models that follow it."""
    VERDICTS: tuple[str, str]

    @classmethod
    def layout(cls, tokenizer: Any) -> Layout:
        raise NotImplementedError

    @classmethod
    def keep_verdicts(cls, network: Any, tokenizer: Any) -> None:
        """Cut the language-model head down to the logits of the two verdicts, the negative one first."""
        ids = [_mid_text(tokenizer, verdict)[-1] for verdict in cls.VERDICTS]
        whole = network.get_output_embeddings()
        head = nn.Linear(whole.in_features, len(ids), bias=whole.bias is not None, dtype=whole.weight.dtype)
        with torch.no_grad():
            head.load_state_dict({name: value[ids] for name, value in whole.state_dict().items()})
        network.set_output_embeddings(head)


class MathShepherdTree(VerdictTree):
    """The problem, a space, then a line `Step 1: … ки` for each step."""

    MARKER = "ки"
    NAMES = re.compile(r"shepherd.*prm", re.IGNORECASE)
    VERDICTS = (" -", " +")

    @classmethod
    def layout(cls, tokenizer: Any) -> Layout:
        return Layout(cls.MARKER, after_problem="")

    def _step_tokens(self, text: str, number: int) -> list[int]:
        numbered = text.strip() if _STEP_NUMBER.match(text) else f"Step {number}: {text.strip()}"
        gap = " " if number == 1 else "\n"
        return _mid_text(self._tokenizer, f"{gap}{numbered} {self.MARKER}")


class RLHFlowTree(VerdictTree):
    """A chat in which each step is a user turn, the first with the problem, and each reply is `+`."""

    MARKER = "+"
    NAMES = re.compile(r"rlhflow.*prm|prm-(mistral|deepseek)-data", re.IGNORECASE)
    VERDICTS = ("\n-", "\n+")

    @classmethod
    def layout(cls, tokenizer: Any) -> Layout:
        if not tokenizer.chat_template:
            raise Refusal("RLHFlow's convention needs a chat template, and this model's tokenizer has none.")
        turns = [{"role": role, "content": "\0"} for role in ("user", "assistant") * 2]
        opening, to_assistant, to_user, *_ = tokenizer.apply_chat_template(turns, tokenize=False).split("\0")
        return Layout(to_assistant, after_problem="", opening=opening, between_steps=cls.MARKER + to_user)

    def _step_tokens(self, text: str, number: int) -> list[int]:
        if number == 1:
            return _mid_text(self._tokenizer, f" {text.strip()}") + self._marker
        return super()._step_tokens(text.strip(), number)


def convention_of(name: str, config: Any, step_marker: str | None) -> type[VerdictTree] | None:
    """The convention that the step marker states, or else that the name shows. None for a classifier."""
    if not any(kind.endswith(("ForCausalLM", "LMHeadModel")) for kind in config.architectures or ()):
        return None
    trees = (MathShepherdTree, RLHFlowTree)
    stated = [tree for tree in trees if (step_marker or "").strip() == tree.MARKER]
    last_parts = "/".join(name.rstrip("/").split("/")[-2:])
    return next(iter(stated + [tree for tree in trees if tree.NAMES.search(last_parts)]), None)


def _mid_text(tokenizer: Any, text: str) -> list[int]:
    """Tokenize as in the middle of a text. SentencePiece would put a space before a text of its own."""
    anchor = "a"
    return encode(tokenizer, anchor + text, opens=False)[len(encode(tokenizer, anchor, opens=False)) :]
