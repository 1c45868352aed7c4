"""The state of a training run on disk, so that the same run can go on after it is killed."""

import pickle
import time
from pathlib import Path
from typing import Any

import torch

from rewardmodel.core.errors import Refusal
from rewardmodel.network.processes import Processes

INTERVAL_SECONDS = 60.0
# A large model is saved less often, so that saving takes no more of the time than this.
TIME_SHARE = 0.05


class Checkpoints:
    """One file for each stage of the run that `key` names. With no folder nothing is kept."""

    def __init__(self, folder: Path | None, key: str, processes: Processes) -> None:
        self._folder = folder if processes.is_main else None
        self._key, self._processes = key, processes
        self._due_at = time.monotonic() + INTERVAL_SECONDS

    def load(self, stage: str) -> dict[str, Any] | None:
        def read() -> dict[str, Any] | None:
            try:
                return torch.load(self._file(stage), "cpu", weights_only=True) if self._folder else None
            except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
                # Absent, or cut short by a power failure. Either way the stage starts again.
                return None

        return self._processes.from_main(read)

    @property
    def due(self) -> bool:
        return self._folder is not None and time.monotonic() >= self._due_at

    def save(self, stage: str, state: dict[str, Any]) -> None:
        if self._folder is None:
            return
        start = time.monotonic()
        partial = self._file(stage).with_suffix(".partial")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            torch.save(state, partial)
            partial.replace(self._file(stage))
        except (OSError, RuntimeError) as error:
            partial.unlink(missing_ok=True)
            raise Refusal(f"A checkpoint could not be saved. Is the disk full? The cause: {error}") from error
        self._due_at = time.monotonic() + max(INTERVAL_SECONDS, (time.monotonic() - start) / TIME_SHARE)

    def discard(self) -> None:
        for file in self._folder.glob(f"checkpoint-{self._key}-*") if self._folder else ():
            file.unlink()

    def _file(self, stage: str) -> Path:
        return Path(self._folder or "") / f"checkpoint-{self._key}-{stage}.pt"
