"""Process reward models that were trained elsewhere."""

import warnings
from typing import Any

import torch
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForTokenClassification

from rewardmodel.core.errors import IgnoredSetting, Refusal
from rewardmodel.core.records import Rating
from rewardmodel.network.encoding import Layout
from rewardmodel.network.language_prms import VerdictTree, convention_of
from rewardmodel.network.loading import DTYPES, context_length, load
from rewardmodel.network.model import RewardModel
from rewardmodel.scoring.qwen import QWEN_MARKER, QWEN_SYSTEM
from rewardmodel.text.token_limits import DEFAULT_MAX_TOKENS
from rewardmodel.training.settings import Precision

QWEN_ARCHITECTURE = "Qwen2ForProcessRewardModel"
_WORDS = {
    Rating.NEGATIVE: ("negative", "wrong", "incorrect", "bad", "false", "-", "-1"),
    Rating.NEUTRAL: ("neutral",),
    Rating.POSITIVE: ("positive", "correct", "good", "true", "+"),
}


def require_convention(name: str, config: Any, step_marker: str | None) -> None:
    if not (
        step_marker or QWEN_ARCHITECTURE in (config.architectures or ()) or convention_of(name, config, None)
    ):
        raise Refusal(
            f"{name} was not trained by Stepmark. If it is a process reward model, state its step marker: "
            "the text after each step at which it gives a rating. That is ки for Math-Shepherd's "
            "convention, and + for RLHFlow's."
        )


def load_foreign(
    name: str,
    config: Any,
    step_marker: str | None,
    trust_remote_code: bool,
    precision: Precision,
    device: torch.device,
) -> RewardModel:
    config.use_cache = False
    if convention := convention_of(name, config, step_marker):
        _warn_if_ignored(name, step_marker, convention.MARKER)
        return _load_language_prm(name, config, convention, trust_remote_code, precision, device)
    is_qwen = QWEN_ARCHITECTURE in (config.architectures or ())
    own_code = getattr(config, "auto_map", {})
    architecture: Any = AutoModelForTokenClassification
    if is_qwen:
        _warn_if_ignored(name, step_marker, QWEN_MARKER)
        architecture, trust_remote_code = _qwen_architecture(), False
    elif "AutoModel" in own_code and "AutoModelForTokenClassification" not in own_code:
        architecture = AutoModel
    network, tokenizer = load(
        name, config, DTYPES[precision], architecture=architecture, trust_remote_code=trust_remote_code
    )
    tokenizer.model_max_length = context_length(config) or DEFAULT_MAX_TOKENS
    if is_qwen:
        layout = _chat_layout(tokenizer, QWEN_MARKER)
    else:
        # As TRL's trainer lays it out.
        layout = Layout(step_marker or "", after_problem="", opening=tokenizer.bos_token or "")
    return RewardModel(
        network, tokenizer, precision=precision, device=device, layout=layout, classes=_classes(name, config)
    )


def _load_language_prm(
    name: str,
    config: Any,
    convention: type[VerdictTree],
    trust_remote_code: bool,
    precision: Precision,
    device: torch.device,
) -> RewardModel:
    network, tokenizer = load(
        name,
        config,
        DTYPES[precision],
        architecture=AutoModelForCausalLM,
        trust_remote_code=trust_remote_code,
    )
    tokenizer.model_max_length = context_length(config) or DEFAULT_MAX_TOKENS
    convention.keep_verdicts(network, tokenizer)
    return RewardModel(
        network,
        tokenizer,
        precision=precision,
        device=device,
        layout=convention.layout(tokenizer),
        classes=(Rating.NEGATIVE, Rating.POSITIVE),
        tree_class=convention,
    )


def _warn_if_ignored(name: str, step_marker: str | None, own_marker: str) -> None:
    if step_marker and step_marker.strip() != own_marker:
        message = f"The step marker {step_marker!r} is ignored: {name} rates steps at {own_marker} only."
        warnings.warn(message, IgnoredSetting, stacklevel=4)


def _classes(name: str, config: Any) -> tuple[Rating, ...]:
    """Map a model's labels to ratings by name, or else from worst to best. A lone logit means "right"."""
    labels = [str(config.id2label[index]).casefold() for index in range(config.num_labels)]
    named = [rating for label in labels for rating, words in _WORDS.items() if label in words]
    if 1 < len(labels) == len(set(named)):
        return tuple(named)
    if len(labels) > len(Rating):
        raise Refusal(f"{name} has {len(labels)} classes, and a process reward model has at most three.")
    return tuple(Rating) if len(labels) == len(Rating) else (Rating.NEGATIVE, Rating.POSITIVE)


def _chat_layout(tokenizer: Any, marker: str) -> Layout:
    """The chat template, cut where the problem and the steps go."""
    gap = "\0"
    turns = (("system", QWEN_SYSTEM), ("user", gap), ("assistant", gap))
    text = tokenizer.apply_chat_template([{"role": r, "content": c} for r, c in turns], tokenize=False)
    opening, after_problem, _ = text.split(gap)
    return Layout(marker, after_problem, opening)


def _qwen_architecture() -> type:
    """Qwen2 under a two-layer classifier. The model's own code is not needed, and predates transformers 5."""
    from transformers import Qwen2ForTokenClassification

    class QwenProcessRewardModel(Qwen2ForTokenClassification):
        def __init__(self, config: Any) -> None:
            super().__init__(config)
            width = config.hidden_size
            self.score = nn.Sequential(
                nn.Linear(width, width), nn.ReLU(), nn.Linear(width, config.num_labels)
            )

    return QwenProcessRewardModel
