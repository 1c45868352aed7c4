"""The preset `quick`: an ensemble of linear probes, fitted to the features of a frozen trunk."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Rating, StepProbabilities
from rewardmodel.network import defaults, surprise
from rewardmodel.network.encoding import Labels
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import RewardModel, finite
from rewardmodel.network.processes import Processes
from rewardmodel.training import estimates
from rewardmodel.training.settings import Preset, TrainingSettings

# Parameters times tokens. Below this a forward pass over the labels is too short to be worth an estimate.
LONG_FORWARD_PASS = 5e12

# For each node of a prefix tree, a matrix with a row of features for each candidate layer.
Features = Mapping[int, Tensor]


class Grid(NamedTuple):
    """The numbers of layers and the L2 penalties to choose from. Without tuning there is one of each."""

    depths: Sequence[int]
    penalties: Sequence[float]


class _Trial(NamedTuple):
    """One point of the grid, with the log loss that its probe had on the validation labels."""

    log_loss: float
    layers: int
    l2_penalty: float


class _Heads(NamedTuple):
    """Logistic regressions on raw features, and the training log loss of each epoch."""

    weight: Tensor
    bias: Tensor
    losses: list[float]


def search_grid(
    settings: TrainingSettings,
    model: RewardModel,
    depths: Sequence[int],
    held_out: Labels,
    progress: Progress,
) -> Grid:
    """Decide what to tune, given the candidate `depths` and the validation labels that there are."""
    untuned = Grid([depths[len(depths) // 2]], [settings.l2_penalty or defaults.L2_PENALTY])
    if not settings.tune or settings.preset is not Preset.QUICK:
        return untuned
    ratings = held_out.all_ratings
    if len(ratings) < defaults.RATINGS_TO_TUNE or len({rating is Rating.NEGATIVE for rating in ratings}) < 2:
        progress.log(
            f"Nothing is tuned: that takes {defaults.RATINGS_TO_TUNE} validation labels, some negative and "
            f"some not, and there are {len(ratings):,}. Keeping {untuned.depths[0]} layers."
        )
        return untuned
    if len(depths) > 1 and not model.exposes_layers:
        depths = untuned.depths
        progress.log(f"This base's layers cannot be compared in one pass. Keeping {depths[0]} of them.")
    return Grid(depths, untuned.penalties if settings.l2_penalty else defaults.L2_PENALTIES)


def train_probes(
    model: RewardModel,
    cache: FeatureCache,
    grid: Grid,
    settings: TrainingSettings,
    labels: Labels,
    held_out: Labels,
    processes: Processes,
    progress: Progress,
) -> tuple[TrainingSettings, list[float], list[StepProbabilities]]:
    """Give the model its ensemble, at the point of the grid with the lowest validation log loss.

    Returns the settings with that point filled in, each epoch's training loss, and a prediction for each
    validation rating. The caller cuts the model to the layers that those settings name.
    """
    tokens = sum(part.tokens_to_read for part in (labels, held_out))
    _log_estimate(model, tokens, progress)
    features = _read(cache, labels, list(labels.targets), "Reading the training steps", processes, progress)
    stage = "Reading the validation steps"
    held_out_features = _read(cache, held_out, list(held_out.ratings), stage, processes, progress)

    best = _Trial(0.0, grid.depths[0], grid.penalties[0])
    if len(grid.depths) * len(grid.penalties) > 1:
        trials = []
        for depth in grid.depths:
            index = cache.depths.index(depth)
            training, validation = (labels, _at(features, index)), (held_out, _at(held_out_features, index))
            trials.append(_best_penalty(model, training, validation, depth, grid, settings, progress))
        # Every process must make the same choice, whatever its rounding.
        best = processes.from_main(lambda: min(trials))
        progress.log(f"Keeping {best.layers} layers, with an L2 penalty of {best.l2_penalty:g}.")
    settings = settings.but(layers=best.layers, l2_penalty=best.l2_penalty)
    index = cache.depths.index(best.layers)
    losses = _fit_ensemble(model, labels, _at(features, index), settings, progress)
    return settings, losses, held_out.for_each_rating(model.predict(_at(held_out_features, index)))


def refit(
    model: RewardModel, cache: FeatureCache, settings: TrainingSettings, labels: Labels, progress: Progress
) -> None:
    """Fit a trained model's ensemble to other labels, with the layer and the penalty that it has."""
    features = _read(cache, labels, list(labels.targets), "Reading the training steps", Processes(), progress)
    _fit_ensemble(model, labels, _at(features, 0), settings, progress)


def _log_estimate(model: RewardModel, tokens: int, progress: Progress) -> None:
    parameters = model.trunk.num_parameters(exclude_embeddings=True)
    if model.device.type == "cpu" and parameters * tokens > LONG_FORWARD_PASS:
        seconds = estimates.forward_seconds(parameters, tokens, estimates.flops_per_second())
        progress.log(
            f"In float32, reading {tokens:,} tokens takes {estimates.roughly(seconds)} on this CPU, "
            "less what is cached."
        )


def _read(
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


def _at(features: Features, index: int) -> dict[int, Tensor]:
    """Keep only the features of the candidate layer with this index."""
    return {node: rows[index] for node, rows in features.items()}


def _best_penalty(
    model: RewardModel,
    training: tuple[Labels, Mapping[int, Tensor]],
    validation: tuple[Labels, Mapping[int, Tensor]],
    depth: int,
    grid: Grid,
    settings: TrainingSettings,
    progress: Progress,
) -> _Trial:
    """Fit a probe for each of the grid's penalties to one layer's features, and return the best trial."""
    (labels, features), (held_out, held_out_features) = training, validation
    inputs = torch.stack([features[node] for node in labels.targets]).to(model.device)
    counts = model.counts(labels.targets.values())
    sample_weights = counts.new_ones(len(counts), len(grid.penalties))
    heads = _fit(inputs, counts, sample_weights, grid.penalties, settings, progress, f"Trying layer {depth}")

    inputs = torch.stack([held_out_features[node] for node in held_out.ratings]).to(model.device)
    counts = model.counts(held_out.ratings.values())
    logits = torch.einsum("nd,hcd->nhc", inputs, heads.weight) + heads.bias
    losses = -(counts[:, None] * logits.log_softmax(-1)).sum((0, 2)) / counts.sum()
    loss, penalty = min(zip(map(finite, losses.tolist()), grid.penalties, strict=True))
    progress.log(f"Layer {depth}: validation log loss {loss:.3f}, with an L2 penalty of {penalty:g}.")
    return _Trial(loss, depth, penalty)


def _fit_ensemble(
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
    model.set_ensemble({"weight": heads.weight.cpu(), "bias": heads.bias.cpu()})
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
    if settings.surprise:
        std[-surprise.WIDTH :] /= surprise.WEIGHT**0.5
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
