"""A disk cache of each step's features, so that a frozen trunk reads a step only once."""

import copy
import hashlib
import json
import sqlite3
from array import array
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from rewardmodel.core.errors import Refusal
from rewardmodel.network.encoding import PrefixTree
from rewardmodel.network.layers import truncate_config
from rewardmodel.network.model import RewardModel
from rewardmodel.network.packing import Pack
from rewardmodel.training.settings import Pooling

MAX_CACHE_BYTES = 5_000_000_000
# Keys of the configuration that describe the classifier or the file, and do not affect the hidden states.
_NOT_THE_TRUNK = {
    "_name_or_path", "architectures", "dtype", "id2label", "label2id", "stepmark", "transformers_version"
}  # fmt: skip

# Lays out the nodes that have to be read.
Packer = Callable[[set[int]], list[Pack]]


class FeatureCache:
    """Step features, stored under a hash of the trunk and of every token up to the step's end.

    `depths` are the layers whose features are wanted, by default only the model's last. Each has its own
    file, which a model that is later cut to that depth finds again. With no folder nothing is stored.
    """

    def __init__(self, model: RewardModel, folder: Path | None, depths: Sequence[int] = ()) -> None:
        self.hits = 0
        self.depths = tuple(depths) or (model.feature_layer,)
        self._model = model
        self._files: list[Path] = []
        if folder:
            # Each depth hashes gigabytes of a large base, which hashlib does outside the GIL.
            with ThreadPoolExecutor() as threads:
                fingerprints = threads.map(partial(_fingerprint, model), self.depths)
                self._files = [folder / f"features-{fingerprint}.sqlite3" for fingerprint in fingerprints]

    def features(
        self, tree: PrefixTree, nodes: Collection[int], pack: Packer | None = None
    ) -> Iterator[dict[int, Tensor]]:
        """Yield the features of `nodes` at the last of the depths, a batch at a time."""
        for batch in self.layer_features(tree, nodes, pack):
            yield {node: rows[-1] for node, rows in batch.items()}

    def layer_features(
        self, tree: PrefixTree, nodes: Collection[int], pack: Packer | None = None
    ) -> Iterator[dict[int, Tensor]]:
        """Yield a matrix for each of `nodes`, with a row for each depth, a batch at a time.

        The first batch is all that the cache held. Each later one is stored at once, so that a run that is
        stopped loses little.
        """
        with ExitStack() as stack:
            stores = [stack.enter_context(closing(_Store(file))) for file in self._files]
            keys = _keys(tree) if stores else []
            found = {}
            for node in nodes if stores else ():
                rows = [row for store in stores if (row := store.get(keys[node])) is not None]
                if len(rows) == len(stores):
                    found[node] = torch.stack(rows)
            self.hits += len(found)
            missing = set(nodes) - set(found)
            yield found
            packs = pack(missing) if pack else self._model.pack(tree, map(tree.branch, missing))
            for batch in self._model.layer_features(packs, self.depths):
                new = {node: rows for node, rows in batch.items() if node in missing}
                for index, store in enumerate(stores):
                    store.put({keys[node]: rows[index] for node, rows in new.items()})
                yield new


class _Store:
    """One SQLite file of feature vectors."""

    def __init__(self, file: Path) -> None:
        self._file = file
        with self._refusing():
            file.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(file, timeout=60)
            try:
                self._database.execute(
                    "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)"
                )
            except sqlite3.Error:
                self.close()
                raise

    def get(self, key: bytes) -> Tensor | None:
        with self._refusing():
            row = self._database.execute("SELECT value FROM features WHERE key = ?", [key]).fetchone()
        return torch.frombuffer(bytearray(row[0]), dtype=torch.float32) if row else None

    def put(self, features: dict[bytes, Tensor]) -> None:
        with self._refusing(), self._database:
            if self._file.stat().st_size < MAX_CACHE_BYTES:
                rows = [(key, vector.numpy().tobytes()) for key, vector in features.items()]
                self._database.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise Refusal(
                f"The feature cache {self._file} cannot be used: {error}. It is safe to delete."
            ) from error


def _keys(tree: PrefixTree) -> list[bytes]:
    """For each node, a hash of every token from the start of its problem to its end."""
    keys: list[bytes] = []
    for parent, tokens in zip(tree.parents, tree.tokens, strict=True):
        before = b"" if parent is None else keys[parent]
        keys.append(hashlib.sha256(before + array("q", tokens).tobytes()).digest())
    return keys


def _fingerprint(model: RewardModel, depth: int) -> str:
    """Hash the trunk as it would be if cut to `depth` layers.

    The parameters are hashed, since a name or a folder can come to hold another model.
    """
    config = copy.deepcopy(model.network.config)
    needed = model.layers if model.surprise_layer else depth
    truncate_config(config, needed)
    stated = [{k: v for k, v in config.to_dict().items() if k not in _NOT_THE_TRUNK}, model.precision]
    # Last-token features keep the names that earlier releases gave their caches.
    if model.pooling is not Pooling.LAST:
        stated.append(model.pooling)
    if model.surprise_layer:
        stated.append(f"layer {depth}, with surprisal")
    digest = hashlib.sha256(json.dumps(stated, sort_keys=True, default=str).encode())
    for parameter in model.parameters_up_to(needed):
        digest.update(parameter.detach().cpu().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()[:32]
