"""Reporting a training run to TensorBoard, MLflow or Weights & Biases, through accelerate's trackers."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from accelerate import tracking

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.training.settings import Tracker, TrainingSettings

EXPERIMENT = "stepmark"


def require_installed(settings: TrainingSettings) -> None:
    installed = set(map(str, tracking.get_available_trackers()))
    for name in settings.report_to:
        if name not in installed:
            raise Refusal(f"To report to {name}, install it where training runs: pip install {name}")


class Trackers:
    """The trackers of one run. One that fails part of the way is dropped, and training goes on."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.open: list[Any] = []
        self._progress = progress or Progress()
        self._step = 0

    def log(self, values: Mapping[str, float | int | None], *, new_step: bool = False) -> None:
        # One count runs through all stages, since W&B drops a step that is lower than the last.
        self._step += new_step
        known = {name: value for name, value in values.items() if value is not None}
        self.each(lambda tracker: tracker.log(known, step=self._step))

    def each(self, call: Callable[[Any], None]) -> None:
        for tracker in list(self.open):
            try:
                call(tracker)
            except Exception as error:  # Each tracker has errors of its own.
                self.open.remove(tracker)
                self._progress.log(f"Reporting to {tracker.name} has stopped: {error}")


@contextmanager
def tracked(
    settings: TrainingSettings, run_name: str, workspace: Path | None, progress: Progress
) -> Iterator[Trackers]:
    """Start the trackers that the settings name. accelerate runs them in the main process alone."""
    trackers = Trackers(progress)
    stated = settings.model_dump(mode="json", exclude={"report_to"}, exclude_none=True)
    logs = os.environ.get("TENSORBOARD_LOGGING_DIR") or (workspace or Path()) / "runs"
    try:
        for name in dict.fromkeys(settings.report_to):
            try:
                tracker = _new(name, run_name, Path(logs))
                tracker.start()
                trackers.open.append(tracker)
                tracker.store_init_configuration(dict(stated))
            except Exception as error:
                raise Refusal(f"Reporting to {name} could not start: {error}") from error
            where = f", in {Path(logs).resolve()}" if name is Tracker.TENSORBOARD else ""
            progress.log(f"Reporting to {name} as {run_name}{where}.")
        yield trackers
    finally:
        trackers.each(lambda tracker: tracker.finish())


def _new(name: Tracker, run_name: str, logs: Path) -> Any:
    match name:
        case Tracker.TENSORBOARD:
            return tracking.TensorBoardTracker(run_name, logs)
        case Tracker.MLFLOW:
            return tracking.MLflowTracker(EXPERIMENT, run_name=run_name)
        case Tracker.WANDB:
            return tracking.WandBTracker(os.environ.get("WANDB_PROJECT", EXPERIMENT), name=run_name)
