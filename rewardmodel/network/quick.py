"""The preset `quick`: a classifier fitted to the features of a frozen trunk, which are cached."""

import hashlib
import sqlite3
from array import array
from contextlib import closing
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from rewardmodel.errors import Refusal
from rewardmodel.evaluation.steps import class_frequencies
from rewardmodel.network.encoding import Labels
from rewardmodel.network.model import CLASSES, RewardModel, finite, rating_counts
from rewardmodel.progress import Progress


class FeatureCache:
    """A step's features, under a hash of the trunk and of every token up to the step's end."""

    def __init__(self, model: RewardModel, folder: Path | None) -> None:
        self._model = model
        self._file = folder / f"features-{_fingerprint(model)}.sqlite3" if folder else None

    def features(self, labels: Labels, stage: str, progress: Progress) -> dict[int, Tensor]:
        """The features of every rated node. Each batch is stored at once, so a stopped run loses little."""
        try:
            if self._file:
                self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file or ":memory:", timeout=60)) as store:
                store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
                return self._read_through(store, labels, stage, progress)
        except (sqlite3.Error, OSError) as error:
            raise Refusal(
                f"The feature cache {self._file} cannot be used: {error}. It is safe to delete."
            ) from error

    def _read_through(
        self, store: sqlite3.Connection, labels: Labels, stage: str, progress: Progress
    ) -> dict[int, Tensor]:
        keys: dict[int, bytes] = {}
        found: dict[int, Tensor] = {}
        for branch in labels.branches:
            progress.advance(stage, len(found), len(labels.ratings))
            tokens = array("q", [token for node in branch for token in labels.tree.tokens[node]])
            key = keys[branch[-1]] = hashlib.sha256(tokens).digest()
            if row := store.execute("SELECT value FROM features WHERE key = ?", [key]).fetchone():
                found[branch[-1]] = torch.frombuffer(bytearray(row[0]), dtype=torch.float32)
        if found:
            progress.log(f"{stage}: {len(found):,} of {len(keys):,} were in the cache.")
        wanted = [branch for branch in labels.branches if branch[-1] not in found]
        for features in self._model.features(self._model.pack(labels.tree, wanted)):
            new = {node: row.cpu() for node, row in features.items() if node in keys}
            with store:
                rows = [(keys[node], row.numpy().tobytes()) for node, row in new.items()]
                store.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", rows)
            found.update(new)
            progress.advance(stage, len(found), len(keys))
        return found


def fit_head(
    model: RewardModel,
    labels: Labels,
    features: dict[int, Tensor],
    epochs: int,
    rate: float,
    progress: Progress,
) -> list[float]:
    """Logistic regression on standardised features, all at once. Returns each epoch's log loss."""
    inputs = torch.stack([features[node] for node in labels.ratings]).to(model.device)
    counts = rating_counts(labels.ratings.values()).to(model.device)
    mean, spread = inputs.mean(0), inputs.std(0, correction=0)
    spread = torch.where(spread > 1e-4, spread, 1.0)
    inputs = (inputs - mean) / spread
    width = inputs.shape[1]
    prior = torch.tensor(class_frequencies(labels.all_ratings), device=model.device).log()
    weight = nn.Parameter(torch.zeros(len(CLASSES), width, device=model.device))
    bias = nn.Parameter(torch.zeros_like(prior))
    optimizer = torch.optim.Adam([weight, bias], lr=rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)

    losses = []
    for epoch in range(epochs):
        progress.advance("Training", epoch, epochs)
        loss = cross_entropy(inputs @ weight.T + bias + prior, counts, reduction="sum")
        # A prior under which a logit strays by about 1, so that a few labels give a modest model.
        penalty = (width * weight.square().sum() + bias.square().sum()) / 2
        optimizer.zero_grad()
        ((loss + penalty) / counts.sum()).backward()
        optimizer.step()
        schedule.step()
        losses.append(finite((loss / counts.sum()).item()))

    with torch.no_grad():
        model.head.weight.copy_(weight / spread)
        model.head.bias.copy_(bias + prior - (weight / spread) @ mean)
    return losses


def _fingerprint(model: RewardModel) -> str:
    """Of the weights, since a name or a folder can come to hold another model."""
    digest = hashlib.sha256(model.network.config.to_json_string().encode())
    for weights in model.trunk.parameters():
        digest.update(weights.detach().cpu().contiguous().numpy())
    return digest.hexdigest()[:32]
