"""The presets `lora` and `full`: gradient descent through the trunk."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random

import torch
from peft import LoraConfig, LoraModel
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers.pytorch_utils import Conv1D

from rewardmodel.evaluation.steps import log_loss
from rewardmodel.network.encoding import Labels
from rewardmodel.network.model import RewardModel, finite, node_ends, rating_counts
from rewardmodel.network.packing import Pack, batches
from rewardmodel.progress import Progress
from rewardmodel.records import Rating

WARM_UP_SHARE = 0.05
WEIGHT_DECAY = 0.1
UPDATE_TOKENS, TINY_UPDATE_TOKENS = 4096, 1024
# Fewer validation ratings than this would pick an epoch by luck.
STEPS_TO_PICK_AN_EPOCH = 100


def fine_tune(
    model: RewardModel,
    labels: Labels,
    held_out: Labels,
    *,
    epochs: int,
    rate: float,
    seed: int,
    from_scratch: bool,
    progress: Progress,
) -> list[float]:
    """Trains the weights that are not frozen, and keeps the best epoch. Returns each update's log loss."""
    random = Random(seed)
    packs = model.pack(labels.tree, labels.branches)
    weights = {name: weight for name, weight in model.network.named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(
        weights.values(), lr=rate, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
    )
    numbers = {token for text, token in model.tokenizer.get_vocab().items() if text.isdecimal()}
    losses: list[float] = []
    best_loss, best_epoch, best_weights = math.inf, epochs, {}
    done, total = 0, epochs * len(packs)

    for epoch in range(1, epochs + 1):
        model.network.train()
        updates = batches(packs, TINY_UPDATE_TOKENS if from_scratch else UPDATE_TOKENS, random)
        # Dividing by the mean count, not an update's own, gives every rating the same weight.
        ratings_per_update = len(labels.all_ratings) / len(updates)
        for update in updates:
            elapsed = (done + len(update) / 2) / total
            optimizer.param_groups[0]["lr"] = rate * min(elapsed / WARM_UP_SHARE, 1, 2 * (1 - elapsed))
            optimizer.zero_grad()
            loss_sum = count = 0.0
            for batch in batches(update, model.batch_tokens):
                progress.advance("Training", done, total)
                states = model.states(batch)
                nodes, ends = node_ends(batch, states)
                counts = rating_counts(labels.ratings.get(node, ()) for node in nodes).to(model.device)
                rating_loss = cross_entropy(model.head(ends), counts, reduction="sum")
                loss = rating_loss / ratings_per_update
                if from_scratch:
                    loss = loss + _next_number_loss(model, labels, batch, states, numbers)
                loss.backward()
                loss_sum += finite(rating_loss.item())
                count += counts.sum().item()
                done += len(batch)
            finite(torch.nn.utils.clip_grad_norm_(weights.values(), 1.0).item())
            optimizer.step()
            losses.append(loss_sum / count)

        if epochs > 1 and len(held_out.all_ratings) >= STEPS_TO_PICK_AN_EPOCH:
            predictions = model.predict_ratings(held_out, progress)
            held_out_loss = finite(log_loss(held_out.all_ratings, predictions) or 0.0)
            progress.log(f"Epoch {epoch} of {epochs}: validation log loss {held_out_loss:.3f}.")
            if held_out_loss < best_loss:
                best_loss, best_epoch = held_out_loss, epoch
                best_weights = {
                    name: weight.detach().to("cpu", copy=True) for name, weight in weights.items()
                }

    if best_epoch < epochs:
        progress.log(f"Keeping epoch {best_epoch}, whose validation log loss is the lowest.")
        model.network.load_state_dict(best_weights, strict=False)
    return losses


@contextmanager
def adapters(model: RewardModel) -> Iterator[None]:
    """Within, only low-rank adapters and the head learn. They are merged on leaving."""
    # GPT-2 stores its matrices transposed.
    transposed = any(isinstance(module, Conv1D) for module in model.trunk.modules())
    config = LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", fan_in_fan_out=transposed)
    adapted = LoraModel(model.trunk, config, "default")
    yield
    adapted.merge_and_unload()


def _next_number_loss(
    model: RewardModel, labels: Labels, batch: Sequence[Pack], states: Tensor, numbers: set[int]
) -> Tensor:
    """Ratings are too sparse to teach arithmetic from scratch; predicting the numbers of sound steps does.

    With the words as targets too, their noise left some seeds near chance.
    """
    width = states.shape[1]
    sources, targets = [], []
    for row, item in enumerate(batch):
        for node, span in item.spans.items():
            if node in labels.ratings and Rating.NEGATIVE not in labels.ratings[node]:
                places = [index for index in span if item.tokens[index] in numbers]
                sources += [row * width + item.previous[index] for index in places]
                targets += [item.tokens[index] for index in places]
    if not targets:
        return states.new_zeros(())
    chosen = states.flatten(0, 1).index_select(0, torch.tensor(sources, device=model.device))
    logits = chosen @ model.network.get_input_embeddings().weight.T
    return cross_entropy(logits, torch.tensor(targets, device=model.device))
