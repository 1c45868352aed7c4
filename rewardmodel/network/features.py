"""The trunk's state at the end of each step, kept on disk so that a frozen trunk reads a step only once."""

import hashlib
import json
import sqlite3
from array import array
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

import torch
from torch import Tensor

from rewardmodel.core.errors import Refusal
from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.model import RewardModel

MAX_CACHE_BYTES = 5_000_000_000
# Settings of the classifier or of the file, which leave the trunk's states as they are.
_BESIDE_THE_TRUNK = {
    "_name_or_path", "architectures", "dtype", "id2label", "label2id", "stepmark", "transformers_version"
}  # fmt: skip


class FeatureCache:
    """Features under a hash of the trunk and of every token up to the step's end."""

    def __init__(self, model: RewardModel, folder: Path | None) -> None:
        self.hits = 0
        self._model = model
        self._file = folder / f"features-{_fingerprint(model)}.sqlite3" if folder else None

    def features(self, tree: PrefixTree, nodes: Collection[int]) -> Iterator[dict[int, Tensor]]:
        """The features of `nodes`, a batch at a time. Each is stored at once, in case the run is stopped."""
        if self._file is None:
            yield from self._computed(tree, set(nodes))
            return
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file, timeout=60)) as store:
                store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
                yield from self._read_through(store, self._file, tree, nodes)
        except (sqlite3.Error, OSError) as error:
            raise Refusal(
                f"The feature cache {self._file} cannot be used: {error}. It is safe to delete."
            ) from error

    def _computed(self, tree: PrefixTree, nodes: set[int]) -> Iterator[dict[int, Tensor]]:
        for features in self._model.features(self._model.pack(tree, map(tree.branch, nodes))):
            yield {node: row for node, row in features.items() if node in nodes}

    def _read_through(
        self, store: sqlite3.Connection, file: Path, tree: PrefixTree, nodes: Collection[int]
    ) -> Iterator[dict[int, Tensor]]:
        keys: list[bytes] = []
        for parent, tokens in zip(tree.parents, tree.tokens, strict=True):
            before = b"" if parent is None else keys[parent]
            keys.append(hashlib.sha256(before + array("q", tokens).tobytes()).digest())
        found = {}
        for node in nodes:
            if row := store.execute("SELECT value FROM features WHERE key = ?", [keys[node]]).fetchone():
                found[node] = torch.frombuffer(bytearray(row[0]), dtype=torch.float32)
        self.hits += len(found)
        yield found
        for new in self._computed(tree, set(nodes) - set(found)):
            if file.stat().st_size < MAX_CACHE_BYTES:
                with store:
                    rows = [(keys[node], row.numpy().tobytes()) for node, row in new.items()]
                    store.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", rows)
            yield new


def _fingerprint(model: RewardModel) -> str:
    """Of the weights, since a name or a folder can come to hold another model."""
    config = {k: v for k, v in model.network.config.to_dict().items() if k not in _BESIDE_THE_TRUNK}
    digest = hashlib.sha256(json.dumps([config, model.precision], sort_keys=True, default=str).encode())
    for weights in model.trunk.parameters():
        digest.update(weights.detach().cpu().contiguous().view(torch.uint8).numpy())
    return digest.hexdigest()[:32]
