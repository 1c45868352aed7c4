"""The preset `quick`: an ensemble of linear probes, fitted to the features of a frozen trunk."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rewardmodel.core.progress import Progress
from rewardmodel.network.encoding import Labels
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import RewardModel, finite
from rewardmodel.network.processes import Processes
from rewardmodel.training.settings import TrainingSettings

# For each node of a prefix tree, a matrix with a row of features for each candidate layer.
Features = Mapping[int, Tensor]


class Trial(NamedTuple):
    """One point of the grid search, with the log loss that its probe had on the validation labels."""

    log_loss: float
    layers: int
    l2_penalty: float


class _Heads(NamedTuple):
    """Logistic regressions on raw features, and the training log loss of each epoch."""

    weight: Tensor
    bias: Tensor
    losses: list[float]


def read_features(
    cache: FeatureCache,
    labels: Labels,
    nodes: list[int],
    stage: str,
    processes: Processes,
    progress: Progress,
) -> dict[int, Tensor]:
    """Return the features of `nodes`. Each process reads its share of the problems, and all get them all."""
    ours = [node for node in nodes if _problem_hash(labels, node) % processes.count == processes.rank]
    found: dict[int, Tensor] = {}
    hits = cache.hits
    progress.advance(stage, 0, len(ours))
    for features in cache.layer_features(labels.tree, ours):
        # A view would keep its whole batch in memory, and be sent with it to the other processes.
        found |= {node: rows.clone() for node, rows in features.items()}
        progress.advance(stage, len(found), len(ours))
    if cache.hits > hits:
        progress.log(f"{stage}: {cache.hits - hits:,} of {len(ours):,} were in the cache.")
    return processes.merge(found)


def _problem_hash(labels: Labels, node: int) -> int:
    return hash(tuple(labels.tree.tokens[labels.tree.branch(node)[0]]))


def at_layer(features: Features, index: int) -> dict[int, Tensor]:
    """Keep only the features of the candidate layer with this index."""
    return {node: rows[index] for node, rows in features.items()}


def grid_search(
    model: RewardModel,
    training: tuple[Labels, Features],
    validation: tuple[Labels, Features],
    depths: Sequence[int],
    penalties: Sequence[float],
    settings: TrainingSettings,
    progress: Progress,
) -> list[Trial]:
    """Fit one probe for each depth and L2 penalty, and measure each on the validation labels."""
    (labels, features), (held_out, held_out_features) = training, validation
    counts, held_out_counts = model.counts(labels.targets.values()), model.counts(held_out.ratings.values())
    sample_weights = counts.new_ones(len(counts), len(penalties))
    trials = []
    for index, depth in enumerate(depths):
        inputs = torch.stack([features[node][index] for node in labels.targets]).to(model.device)
        heads = _fit(inputs, counts, sample_weights, penalties, settings, progress, f"Trying layer {depth}")
        inputs = torch.stack([held_out_features[node][index] for node in held_out.ratings]).to(model.device)
        logits = torch.einsum("nd,hcd->nhc", inputs, heads.weight) + heads.bias
        losses = -(held_out_counts[:, None] * logits.log_softmax(-1)).sum((0, 2)) / held_out_counts.sum()
        trials += [
            Trial(finite(loss), depth, penalty)
            for loss, penalty in zip(losses.tolist(), penalties, strict=True)
        ]
    return trials


def fit_ensemble(
    model: RewardModel,
    labels: Labels,
    features: Mapping[int, Tensor],
    settings: TrainingSettings,
    progress: Progress,
) -> list[float]:
    """Give the model its heads, each fitted to a resampling of the problems. Return each epoch's log loss.

    The classifier becomes their mean, so a saved model gives the ensemble's mean logits without Stepmark.
    """
    torch.manual_seed(settings.seed)
    inputs = torch.stack([features[node] for node in labels.targets]).to(model.device)
    roots = torch.tensor([labels.tree.branch(node)[0] for node in labels.targets])
    problems = roots.unique(return_inverse=True)[1]
    # The Bayesian bootstrap, which unlike the plain one never leaves a head with nothing to learn from.
    draws = torch.ones(int(problems.max()) + 1, settings.heads)
    if settings.heads > 1:
        draws.exponential_()
    counts, penalties = model.counts(labels.targets.values()), [settings.l2_penalty or 0.0] * settings.heads
    heads = _fit(inputs, counts, draws[problems].to(model.device), penalties, settings, progress, "Training")
    model.ensemble = {"weight": heads.weight.cpu(), "bias": heads.bias.cpu()}
    model.head.load_state_dict({name: value.mean(0) for name, value in model.ensemble.items()})
    return heads.losses


def _fit(
    inputs: Tensor,
    counts: Tensor,
    sample_weights: Tensor,
    penalties: Sequence[float],
    settings: TrainingSettings,
    progress: Progress,
    stage: str,
) -> _Heads:
    """Fit logistic regressions side by side: one for each L2 penalty and column of `sample_weights`.

    Each row of `inputs`, `counts` and `sample_weights` is a step. `counts` holds its ratings, by class.
    """
    mean, std = inputs.mean(0), inputs.std(0, correction=0)
    std = torch.where(std > 1e-4, std, 1.0)
    inputs = (inputs - mean) / std
    heads, width, classes, epochs = len(penalties), inputs.shape[1], counts.shape[1], settings.epochs or 0
    targets = sample_weights[:, :, None] * counts[:, None]
    prior = ((counts.sum(0) + 1) / (counts.sum() + classes)).log()
    # With a penalty of 1, the prior is one under which a logit strays by about 1, whatever the width.
    strengths = width * inputs.new_tensor(penalties).repeat_interleave(classes)[:, None]
    weight = nn.Parameter(inputs.new_zeros(heads * classes, width))
    bias = nn.Parameter(inputs.new_zeros(heads, classes))
    optimizer = torch.optim.Adam([weight, bias], lr=settings.learning_rate or 0.0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    losses = []
    for epoch in range(epochs):
        progress.advance(stage, epoch, epochs)
        logits = (inputs @ weight.T).view(-1, heads, classes) + bias + prior
        loss = -(targets * logits.log_softmax(-1)).sum()
        penalty = ((strengths * weight.square()).sum() + bias.square().sum()) / 2
        optimizer.zero_grad()
        ((loss + penalty) / counts.sum()).backward()
        optimizer.step()
        schedule.step()
        losses.append(finite((loss / targets.sum()).item()))

    # Folding the standardization into the parameters leaves a plain linear layer.
    scaled = weight.detach().view(heads, classes, width) / std
    return _Heads(scaled, bias.detach() + prior - scaled @ mean, losses)
