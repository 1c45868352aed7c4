"""Models to and from Hugging Face folders. Only safetensors are read."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.utils import logging as hub_logging
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedConfig,
)
from transformers.utils import cached_file, logging

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Kind
from rewardmodel.network import hub_kernels
from rewardmodel.network.layers import truncate_config
from rewardmodel.network.model import CLASS_NAMES, RewardModel
from rewardmodel.text.token_limits import DEFAULT_MAX_TOKENS
from rewardmodel.training.settings import Pooling, Precision, Preset, TrainingSettings

# The newest format of a saved model. Format 2 added `pooling`, and 3 `surprise_layer`.
FORMAT = 3
ENSEMBLE_FILE = "heads.safetensors"
DTYPES = {Precision.FLOAT32: torch.float32, Precision.BF16: torch.bfloat16}


def head_config(kind: Kind) -> dict[str, Any]:
    names = dict(enumerate(CLASS_NAMES[kind]))
    return {"id2label": names, "label2id": {name: i for i, name in names.items()}, "use_cache": False}


def context_length(config: Any) -> int | None:
    return getattr(config.get_text_config(), "max_position_embeddings", None)


def base_config(name: str) -> Any:
    with _loading_base(name):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_base(
    name: str, settings: TrainingSettings, device: torch.device | None = None, layers: int | None = None
) -> RewardModel:
    """Load a pretrained trunk under a classifier, which is new unless the folder has one of the right shape.

    With `layers`, the later ones are never loaded, and so take no memory, unless surprisal needs them.
    """
    precision, config = settings.precision or Precision.FLOAT32, base_config(name)
    if hasattr(config, "stepmark") and (settings.surprise or config.stepmark.get("surprise_layer")):
        raise Refusal(
            "Surprisal does not go with a warm start. Train from the base, whose features are cached."
        )
    with _loading_base(name):
        config.update(head_config(settings.kind))
        if layers and not settings.surprise:
            truncate_config(config, layers)
        # Parameters that are trained stay in float32, where a small update is not rounded away.
        dtype = torch.float32 if settings.preset is Preset.FULL else DTYPES[precision]
        network, tokenizer = load(name, config, dtype, new_head=True)
    context = context_length(config)
    if settings.max_tokens and context and settings.max_tokens > context:
        raise Refusal(
            f"{name} reads at most {context:,} tokens. Lower the token limit from {settings.max_tokens:,}."
        )
    usual = tokenizer.model_max_length if hasattr(config, "stepmark") else DEFAULT_MAX_TOKENS
    tokenizer.model_max_length = settings.max_tokens or min(usual, context or usual)
    pooling = settings.pooling or _stored_pooling(config)
    model = RewardModel(
        network, tokenizer, kind=settings.kind, precision=precision, device=device, pooling=pooling
    )
    if settings.surprise:
        model.use_surprise(layers or model.layers)
    return model


def _loading_base(name: str) -> AbstractContextManager[None]:
    return loading(
        f"The base model {name} could not be loaded. Check its name and the network, or give a folder. "
        "It needs safetensors weights and a token-classification class in transformers. The cause"
    )


def _stored_pooling(config: Any) -> Pooling:
    return Pooling(getattr(config, "stepmark", {}).get("pooling", Pooling.LAST))


def load_language_head(name: str, model: RewardModel) -> nn.Module:
    """The layer that predicts the next token, which a classifier's network does not have."""
    if getattr(model.network.config, "tie_word_embeddings", False):
        return tied_head(model)
    with loading(f"{name} cannot be trained on text, since it did not load as a language model"):
        dtype = model.network.get_input_embeddings().weight.dtype
        network = load(name, None, dtype, architecture=AutoModelForCausalLM)[0]
    return network.get_output_embeddings().requires_grad_(False).to(model.device)


def tied_head(model: RewardModel) -> nn.Module:
    embeddings = model.network.get_input_embeddings()
    head = nn.Linear(embeddings.embedding_dim, embeddings.num_embeddings, bias=False, device="meta")
    head.weight = embeddings.weight
    return head


def base_of(name: str) -> str:
    """The base from which one of Stepmark's models was first trained."""
    with loading(f"{name} is not a model that Stepmark trained, so training cannot start from it"):
        stated = PreTrainedConfig.get_config_dict(name)[0]
        if "stepmark" not in stated:
            raise ValueError("its config.json is missing, or has no `stepmark` key.")
    return str(stated["stepmark"]["base_model"])


def load_trained(name: str, config: Any, precision: Precision, device: torch.device) -> RewardModel:
    """Load a model that Stepmark saved."""
    if config.stepmark["format"] > FORMAT:
        raise Refusal(f"{name} was saved by a later release of Stepmark. Upgrade to use it.")
    network, tokenizer = load(name, config, DTYPES[precision])
    kind, pooling = Kind(config.stepmark["kind"]), _stored_pooling(config)
    model = RewardModel(network, tokenizer, kind=kind, precision=precision, device=device, pooling=pooling)
    if layer := config.stepmark.get("surprise_layer"):
        model.use_surprise(layer)
    if config.stepmark["heads"]:
        # The classifier has the features' scale folded in, and bf16 would round that away.
        model.set_ensemble(load_file(cached_file(name, ENSEMBLE_FILE)))
    return model


def save(model: RewardModel, folder: Path, record: dict[str, Any]) -> None:
    heads = len(model.ensemble["bias"]) if model.ensemble else 0
    model.network.config.stepmark = {
        # The oldest format that says it all, since a release refuses only what it would misread.
        "format": 3 if model.surprise_layer else 1 if model.pooling is Pooling.LAST else 2,
        **({"surprise_layer": model.surprise_layer} if model.surprise_layer else {}),
        "kind": model.kind.value,
        "heads": heads,
        "pooling": model.pooling.value,
        **record,
    }
    try:
        with quiet():
            model.network.cpu().float().save_pretrained(folder)
            model.tokenizer.save_pretrained(folder)
        if model.ensemble:
            save_file(model.ensemble, folder / ENSEMBLE_FILE)
    except (OSError, SafetensorError) as error:
        raise Refusal(f"The model could not be saved: {_first_line(error)}") from error


def load(
    name: str,
    config: Any,
    dtype: torch.dtype,
    *,
    new_head: bool = False,
    architecture: Any = AutoModelForTokenClassification,
    trust_remote_code: bool = False,
) -> tuple[Any, Any]:
    """Load a network and its tokenizer, and refuse a folder that lacks part of either."""
    _require_plain_safetensors(name)
    with hub_kernels.only_if_allowed(PreTrainedConfig.get_config_dict(name)[0]) as implementations:
        network, report = architecture.from_pretrained(
            name,
            config=config,
            dtype=dtype,
            use_safetensors=True,
            trust_remote_code=trust_remote_code,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **implementations,
        )
    # transformers fills these at random, and says so only in the report that is silenced here.
    absent = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    absent = [key for key in absent if not new_head or key.startswith(f"{network.base_model_prefix}.")]
    if absent:
        raise ValueError(f"there are no fitting weights for {min(absent)}.")
    tokenizer = AutoTokenizer.from_pretrained(name, config=config, trust_remote_code=trust_remote_code)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("the tokenizer's files are missing.")
    return network, tokenizer


def _require_plain_safetensors(name: str) -> None:
    """Refuse the files that lead transformers to a pickle or another folder, despite `use_safetensors`."""
    if _stated(name, "adapter_config.json"):
        raise ValueError("it is an adapter. Merge it into its base first.")
    if "transformers_weights" in PreTrainedConfig.get_config_dict(name)[0]:
        raise ValueError("its configuration names its own weights file.")
    for shard in _stated(name, "model.safetensors.index.json").get("weight_map", {}).values():
        if not re.fullmatch(r"[\w.-]+\.safetensors", shard):
            raise ValueError(f"its index names {shard}, which is no safetensors file beside it.")


def _stated(name: str, file: str) -> dict[str, Any]:
    path = cached_file(
        name, file, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )
    return json.loads(Path(path).read_bytes()) if path else {}


@contextmanager
def loading(refusal: str) -> Iterator[None]:
    """Keep transformers quiet, and turn its errors into a Refusal with this text and their cause."""
    try:
        with quiet():
            yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise Refusal(f"{refusal}: {_first_line(error)}") from error


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


@contextmanager
def quiet() -> Iterator[None]:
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
