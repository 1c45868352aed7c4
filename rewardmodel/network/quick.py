"""The preset `quick`: an ensemble of linear heads, fitted to the features of a frozen trunk."""

import torch
from torch import Tensor, nn

from rewardmodel.core.progress import Progress
from rewardmodel.network.encoding import Labels
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import RewardModel, finite
from rewardmodel.network.processes import Processes
from rewardmodel.training.settings import TrainingSettings


def read_features(
    cache: FeatureCache,
    labels: Labels,
    nodes: list[int],
    stage: str,
    processes: Processes,
    progress: Progress,
) -> dict[int, Tensor]:
    """Each process reads its share of the problems, and all end up with everything."""
    ours = [node for node in nodes if _problem_hash(labels, node) % processes.count == processes.rank]
    found: dict[int, Tensor] = {}
    hits = cache.hits
    progress.advance(stage, 0, len(ours))
    for features in cache.features(labels.tree, ours):
        found |= features
        progress.advance(stage, len(found), len(ours))
    if cache.hits > hits:
        progress.log(f"{stage}: {cache.hits - hits:,} of {len(ours):,} were in the cache.")
    # A view would be sent with the whole batch that it came from.
    return processes.merge({node: row.clone() for node, row in found.items()})


def _problem_hash(labels: Labels, node: int) -> int:
    return hash(tuple(labels.tree.tokens[labels.tree.branch(node)[0]]))


def fit_heads(
    model: RewardModel,
    labels: Labels,
    features: dict[int, Tensor],
    settings: TrainingSettings,
    progress: Progress,
) -> list[float]:
    """Logistic regressions, each on its own resampling of the problems. Returns each epoch's log loss.

    The classifier becomes their mean, so a saved model gives the ensemble's mean logits without Stepmark.
    """
    device, heads, epochs = model.device, settings.heads, settings.epochs or 0
    inputs = torch.stack([features[node] for node in labels.targets]).to(device)
    counts = model.counts(labels.targets.values())
    mean, spread = inputs.mean(0), inputs.std(0, correction=0)
    spread = torch.where(spread > 1e-4, spread, 1.0)
    inputs = (inputs - mean) / spread
    width, classes = inputs.shape[1], len(model.classes)

    # The Bayesian bootstrap, which unlike the plain one never leaves a head with nothing to learn from.
    problems = torch.tensor([labels.tree.branch(node)[0] for node in labels.targets]).unique(
        return_inverse=True
    )[1]
    draws = (
        torch.empty(int(problems.max()) + 1, heads).exponential_()
        if heads > 1
        else torch.ones(len(problems), 1)
    )
    targets = draws[problems, :, None].to(device) * counts[:, None]
    prior = ((counts.sum(0) + 1) / (counts.sum() + classes)).log()
    weight = nn.Parameter(torch.zeros(heads * classes, width, device=device))
    bias = nn.Parameter(torch.zeros(heads, classes, device=device))
    optimizer = torch.optim.Adam([weight, bias], lr=settings.learning_rate or 0.0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    losses = []
    for epoch in range(epochs):
        progress.advance("Training", epoch, epochs)
        logits = (inputs @ weight.T).view(-1, heads, classes) + bias + prior
        loss = -(targets * logits.log_softmax(-1)).sum()
        # A prior under which a logit strays by about 1, so that a few labels give a modest model.
        penalty = (width * weight.square().sum() + bias.square().sum()) / 2
        optimizer.zero_grad()
        ((loss + penalty) / counts.sum()).backward()
        optimizer.step()
        schedule.step()
        losses.append(finite((loss / targets.sum()).item()))

    with torch.no_grad():
        scaled = weight.view(heads, classes, width) / spread
        model.ensemble = {"weight": scaled.cpu(), "bias": (bias + prior - scaled @ mean).cpu()}
        model.head.load_state_dict({name: value.mean(0) for name, value in model.ensemble.items()})
    return losses
