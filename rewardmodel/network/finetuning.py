"""The presets `lora` and `full`: gradient descent through the trunk."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from peft import LoraConfig, LoraModel
from torch import Tensor
from torch.nn.functional import cross_entropy

from rewardmodel.network.encoding import Labels
from rewardmodel.network.model import RewardModel, finite, node_ends, rating_counts
from rewardmodel.network.packing import Pack, batches
from rewardmodel.progress import Progress
from rewardmodel.records import Rating

WARM_UP_SHARE = 0.05
BATCH = 1024
WD = 0.1
LM = 1.0


def fine_tune(
    model: RewardModel,
    labels: Labels,
    *,
    epochs: int,
    rate: float,
    seed: int,
    next_token: bool,
    progress: Progress,
) -> Iterator[list[float]]:
    """Trains the weights that are not frozen. After each epoch, yields the log loss of its batches."""
    random = Random(seed)
    packs = model.pack(labels.tree, labels.branches)
    weights = [weight for weight in model.network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=rate, betas=(0.9, 0.98), weight_decay=WD, fused=True)
    # Dividing by the expected count, not a batch's own, gives every rating the same weight.
    ratings_per_pack_token = len(labels.all_ratings) / sum(map(len, packs))

    for epoch in range(epochs):
        model.network.train()
        losses = []
        epoch_batches = batches(packs, BATCH, random)
        for index, batch in enumerate(epoch_batches):
            progress.advance(
                "Training", epoch * len(packs) + sum(map(len, epoch_batches[:index])), epochs * len(packs)
            )
            elapsed = (epoch + (index + 0.5) / len(epoch_batches)) / epochs
            optimizer.param_groups[0]["lr"] = rate * min(elapsed / WARM_UP_SHARE, 1, 2 * (1 - elapsed))

            states = model.states(batch)
            rating_loss, count = _rating_loss(model, labels, batch, states)
            loss = rating_loss / (ratings_per_pack_token * sum(map(len, batch)))
            if next_token:
                loss = loss + LM * _next_token_loss(model, labels, batch, states)
            finite(loss)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            losses.append(rating_loss.item() / count)
        yield losses


@contextmanager
def adapters(model: RewardModel) -> Iterator[None]:
    """Within, only low-rank adapters and the head learn. They are merged on leaving."""
    config = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
    adapted = LoraModel(model.trunk, config, "default")
    yield
    adapted.merge_and_unload()


def _rating_loss(
    model: RewardModel, labels: Labels, batch: Sequence[Pack], states: Tensor
) -> tuple[Tensor, float]:
    """The summed cross-entropy of a batch's ratings, and their number."""
    nodes, ends = node_ends(batch, states)
    counts = rating_counts(labels.ratings.get(node, ()) for node in nodes).to(model.device)
    return cross_entropy(model.head(ends), counts, reduction="sum"), counts.sum().item()


def _next_token_loss(model: RewardModel, labels: Labels, batch: Sequence[Pack], states: Tensor) -> Tensor:
    """Ratings alone are too sparse to teach arithmetic from scratch; predicting sound steps teaches it."""
    width = states.shape[1]
    sources, targets = [], []
    for row, item in enumerate(batch):
        for node, span in item.spans.items():
            if node in labels.ratings and Rating.NEGATIVE not in labels.ratings[node]:
                sources += [row * width + index for index in item.previous[span.start : span.stop]]
                targets += item.tokens[span.start : span.stop]
    if not targets:
        return states.new_zeros(())
    chosen = states.flatten(0, 1).index_select(0, torch.tensor(sources, device=model.device))
    logits = chosen @ model.network.get_input_embeddings().weight.T
    return cross_entropy(logits, torch.tensor(targets, device=model.device))
