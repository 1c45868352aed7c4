"""A causal transformer with a three-class head, run on packs."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewardmodel.errors import Refusal
from rewardmodel.network.encoding import SEPARATOR, Branch, Labels, PrefixTree
from rewardmodel.network.packing import Pack, batches, pack
from rewardmodel.progress import Progress
from rewardmodel.records import Rating, StepProbabilities

CLASSES = tuple(Rating)
CLASS_NAMES = {index: rating.name.lower() for index, rating in enumerate(CLASSES)}


class RewardModel:
    """The tokenizer's `model_max_length` is the token limit, so a saved folder carries it."""

    def __init__(self, network: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device).eval()
        self.tokenizer = tokenizer
        self.trunk = network.base_model
        heads = [module for module in network.children() if isinstance(module, nn.Linear)]
        if (
            len(heads) != 1
            or not tokenizer.encode(SEPARATOR, add_special_tokens=False)
            or not self._is_causal()
        ):
            raise Refusal(
                f"{network.name_or_path} cannot be a process reward model, which rates a step without seeing "
                "later ones. Choose a causal language model, such as Llama, Qwen or GPT-2, "
                "not an encoder such as BERT."
            )
        self.head = heads[0]
        self.shares_prefixes = self._packs_match_plain()

    @cached_property
    def batch_tokens(self) -> int:
        """On a CPU larger batches are no faster, and a large model would report too seldom."""
        if self.device.type == "cuda":
            return 4096
        return 2048 if self.trunk.num_parameters() < 10_000_000 else 512

    def pack(self, tree: PrefixTree, branches: Iterable[Branch]) -> list[Pack]:
        return pack(tree, branches, self.tokenizer.model_max_length if self.shares_prefixes else 0)

    def padded(self, rows: Iterable[list[int]], filler: int = 0) -> Tensor:
        tensors = [torch.tensor(row) for row in rows]
        return pad_sequence(tensors, batch_first=True, padding_value=filler).to(self.device)

    def states(self, batch: Sequence[Pack]) -> Tensor:
        """The trunk's output for each token, as if its own solution had been read alone."""
        tokens = self.padded(item.tokens for item in batch)
        if not any(item.forks for item in batch):
            # Padding comes last, where causal attention cannot see it.
            return self._plain_states(tokens)
        index = torch.arange(tokens.shape[1], device=self.device)
        reach = self.padded((item.reach for item in batch), filler=len(index))
        visible = (index <= index[:, None]) & (index[:, None] < reach[:, None, :])
        mask = torch.where(visible, 0.0, torch.finfo(self.network.dtype).min).to(self.network.dtype)
        positions = self.padded(item.positions for item in batch)
        return self.trunk(input_ids=tokens, position_ids=positions, attention_mask=mask[:, None])[0]

    def features(self, packs: Sequence[Pack]) -> Iterator[dict[int, Tensor]]:
        """Batch by batch, the state at each node's last token."""
        self.network.eval()
        for batch in batches(packs, self.batch_tokens):
            with torch.no_grad():
                nodes, ends = node_ends(batch, self.states(batch))
            yield dict(zip(nodes, ends, strict=True))

    @torch.no_grad()
    def predict(self, features: dict[int, Tensor]) -> dict[int, StepProbabilities]:
        if not features:
            return {}
        rows = self.head(torch.stack(list(features.values())).to(self.device)).softmax(-1).tolist()
        return {node: StepProbabilities(*row) for node, row in zip(features, rows, strict=True)}

    def predict_ratings(self, labels: Labels, progress: Progress) -> list[StepProbabilities]:
        """A prediction for each of `labels.all_ratings`."""
        predictions: dict[int, StepProbabilities] = {}
        for features in self.features(self.pack(labels.tree, labels.branches)):
            predictions |= self.predict({node: features[node] for node in features if node in labels.ratings})
            progress.advance("Validating", len(predictions), len(labels.ratings))
        return labels.for_each_rating(predictions)

    def _plain_states(self, tokens: Tensor) -> Tensor:
        return self.trunk(input_ids=tokens, attention_mask=torch.ones_like(tokens))[0]

    @torch.no_grad()
    def _is_causal(self) -> bool:
        first, second = self._plain_states(self.padded([[5, 6, 7, 8, 9, 10], [5, 6, 7, 11, 12, 13]]))
        return _close(first[:3], second[:3])

    @torch.no_grad()
    def _packs_match_plain(self) -> bool:
        # A custom mask replaces a sliding window, which a short probe would not show.
        config = self.network.config.get_text_config()
        windows = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        if any(window and window < self.tokenizer.model_max_length for window in windows):
            return False
        tree = PrefixTree(self.tokenizer)
        branches = [tree.add("What is 6 times 7?", [step]) for step in ("Six sevens make 42.", "It is 48.")]
        plain = self.states(pack(tree, branches[1:], 0))[0, -1]
        try:
            packed = self.states(pack(tree, branches, 512))[0, -1]
        except (RuntimeError, TypeError, ValueError, IndexError):
            # Each architecture that takes no such mask or positions fails in a way of its own.
            return False
        return _close(plain, packed)


def node_ends(batch: Sequence[Pack], states: Tensor) -> tuple[list[int], Tensor]:
    """The nodes of a batch, and the state at the last token of each."""
    ends = [(node, row, span[-1]) for row, item in enumerate(batch) for node, span in item.spans.items()]
    nodes, rows, columns = map(list, zip(*ends, strict=True))
    return nodes, states[rows, columns]


def rating_counts(ratings: Iterable[Sequence[Rating]]) -> Tensor:
    """A row for each step: how often it was given each class."""
    return torch.tensor([[step.count(rating) for rating in CLASSES] for step in ratings], dtype=torch.float32)


def finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise Refusal("The training loss is no longer a finite number. Try a lower learning rate.")
    return loss


def _close(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).norm() <= 1e-4 * first.norm())
