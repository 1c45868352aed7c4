"""The base `tiny`: a small Llama and its tokenizer, made from the training text with no download."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForTokenClassification, PreTrainedTokenizerFast

from rewardmodel.core.records import Example
from rewardmodel.network.encoding import encodable
from rewardmodel.network.loading import head_config
from rewardmodel.network.model import RewardModel
from rewardmodel.text.token_limits import DEFAULT_MAX_TOKENS
from rewardmodel.training.settings import Precision, TrainingSettings

VOCABULARY = 1024
PAD = "<|pad|>"
# No token spans two of these. A small number is one token, and a stock phrase may be one too.
PIECES = r"\d{1,3}|[^\d]{1,64}"


def new_tiny(
    examples: Sequence[Example],
    settings: TrainingSettings,
    device: torch.device | None = None,
    pieces: str = PIECES,
) -> RewardModel:
    tokenizer = _train_tokenizer(examples, pieces)
    tokenizer.model_max_length = settings.max_tokens or DEFAULT_MAX_TOKENS
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=settings.layers or 2,
        num_attention_heads=4,
        # The default of 0.02 suits wide models; at this width it delays learning.
        initializer_range=0.1,
        max_position_embeddings=tokenizer.model_max_length,
        classifier_dropout=0.0,
        bos_token_id=None,
        eos_token_id=None,
        pad_token_id=tokenizer.pad_token_id,
        **head_config(settings.kind),
    )
    network, precision = LlamaForTokenClassification(config), settings.precision or Precision.FLOAT32
    return RewardModel(network, tokenizer, kind=settings.kind, precision=precision, device=device)


@contextmanager
def one_thread() -> Iterator[None]:
    """Run torch on one thread. A tiny model gains little from more, and they wait on a shared core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _train_tokenizer(examples: Sequence[Example], pieces: str) -> PreTrainedTokenizerFast:
    """Train a byte-level tokenizer, which can encode any text."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pieces), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        min_frequency=5,
        special_tokens=[PAD],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    sample = examples[:: len(examples) // 5000 + 1]
    texts = (
        encodable(text) for example in sample for text in (example.problem, *example.steps, *example.contexts)
    )
    tokenizer.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=PAD)
