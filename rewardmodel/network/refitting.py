"""Many models of the preset `quick` on one base, which is loaded only once."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Example
from rewardmodel.network import quick
from rewardmodel.network.encoding import encode_labels
from rewardmodel.network.scoring import Scorer
from rewardmodel.training.settings import TrainingSettings


class RefittableScorer(Scorer):
    """A `quick` model whose classifiers can be fitted again in memory.

    With cached features, loading and saving the base would take most of the time of a study's training run.
    """

    def __init__(self, model: str | Path, precision: str | None, workspace: Path | None) -> None:
        super().__init__(model, precision=precision, workspace=workspace)
        # Every model of a study reads the same texts, and tokenizing them again would take half of its time.
        self._model.tokenizer.encode = cache(self._model.tokenizer.encode)

    def refit(self, examples: Sequence[Example], settings: TrainingSettings) -> None:
        """Become the model that `train` would give. `settings` are those of a `TrainingResult`."""
        model, progress = self._model, Progress()
        labels = encode_labels(examples, model.tokenizer, progress)
        quick.refit(model, self._cache, settings, labels, progress)
