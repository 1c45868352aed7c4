"""Models to and from Hugging Face folders. Only safetensors are read, and no model's own code is run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import logging as hub_logging
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForTokenClassification, AutoTokenizer
from transformers.utils import logging

from rewardmodel.errors import Refusal
from rewardmodel.network.model import CLASS_NAMES, RewardModel

DEFAULT_MAX_TOKENS = 2048
HEAD_CONFIG = {"id2label": CLASS_NAMES, "label2id": {name: index for index, name in CLASS_NAMES.items()}}
LOAD_ERRORS = (OSError, ValueError, ImportError, SafetensorError)


def load_base(name: str, max_tokens: int | None) -> RewardModel:
    """A pretrained trunk under a three-class head."""
    try:
        with _quiet():
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            config.update({**HEAD_CONFIG, "use_cache": False})
            network, tokenizer = _load(name, config, new_head=True)
    except LOAD_ERRORS as error:
        raise Refusal(
            f"The base model {name} could not be loaded. Check its name and the network, or give a folder. "
            "It needs safetensors weights and a token-classification class in transformers. "
            f"The cause: {_first_line(error)}"
        ) from error
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    if max_tokens and context and max_tokens > context:
        raise Refusal(f"{name} reads at most {context:,} tokens. Lower the token limit from {max_tokens:,}.")
    tokenizer.model_max_length = max_tokens or min(DEFAULT_MAX_TOKENS, context or DEFAULT_MAX_TOKENS)
    return RewardModel(network, tokenizer)


def load_trained(folder: Path) -> RewardModel:
    refusal = f"{folder} does not hold a three-class process reward model"
    if not (folder / "config.json").is_file():
        raise Refusal(f"{refusal}: it has no config.json.")
    try:
        with _quiet():
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            if config.id2label != CLASS_NAMES:
                raise Refusal(f"{refusal}: its classes are not {', '.join(CLASS_NAMES.values())}.")
            network, tokenizer = _load(str(folder), config, new_head=False)
    except LOAD_ERRORS as error:
        raise Refusal(f"{refusal}: {_first_line(error)}") from error
    return RewardModel(network, tokenizer)


def save(model: RewardModel, folder: Path) -> None:
    with _quiet():
        model.network.save_pretrained(folder)
        model.tokenizer.save_pretrained(folder)


def _load(name: str, config: Any, *, new_head: bool) -> tuple[Any, Any]:
    network, report = AutoModelForTokenClassification.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    # transformers fills these at random, and says so only in the report that is silenced here.
    absent = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    absent = [key for key in absent if not new_head or key.startswith(f"{network.base_model_prefix}.")]
    if absent:
        raise ValueError(f"there are no fitting weights for {min(absent)}.")
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("the tokenizer's files are missing.")
    return network, tokenizer


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def _quiet() -> Iterator[None]:
    levels, bars = (logging.get_verbosity(), hub_logging.get_verbosity()), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    hub_logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(levels[0])
        hub_logging.set_verbosity(levels[1])
        if bars:
            logging.enable_progress_bar()
