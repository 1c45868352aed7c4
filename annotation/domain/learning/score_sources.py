"""Where a model's scores come from. Each origin of a model has one class here."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, TypeVar

from django.conf import settings

from annotation.domain.core import project_files, storage
from annotation.domain.judging import judge_scores
from annotation.domain.learning.model_servers import RemoteModel
from annotation.models import Job, ModelVersion, Project
from rewardmodel.core.errors import Refusal
from rewardmodel.scoring.scorers import SolutionScorer
from rewardmodel.training.hardware import cpu_has_bf16

if TYPE_CHECKING:
    from rewardmodel.network.screening import Screener

Loaded = TypeVar("Loaded")


class ScoreSource(Protocol):
    @property
    def lane(self) -> Job.Lane:
        """Where the jobs that use it run."""

    def load(self) -> SolutionScorer:
        """Get ready to score. It is called on a worker, and never in the web process."""


@dataclass(frozen=True)
class LocalModel:
    """Weights that a worker loads with torch."""

    model: ModelVersion
    lane: ClassVar[Job.Lane] = Job.Lane.MODEL

    def load(self) -> SolutionScorer:
        from rewardmodel.network.scoring import Scorer  # torch stays out of the web process

        return self._opened(Scorer, settings.SCORING_PRECISION)

    def load_to_screen(self) -> "Screener | None":
        """Get ready to score in part. None on a GPU, which gains too little, or if the base cannot."""
        from rewardmodel.network.devices import default_device
        from rewardmodel.network.screening import Screener

        if default_device().type != "cpu":
            return None
        screener = self._opened(Screener, settings.SCORING_PRECISION or ("bf16" if cpu_has_bf16() else ""))
        return screener if screener.works() else None

    def _opened(self, kind: Callable[..., Loaded], precision: str) -> Loaded:
        model = self.model
        return kind(
            fetched(model),
            step_marker=model.step_marker or None,
            trust_remote_code=model.location in settings.TRUST_REMOTE_CODE,
            # A trained model knows how its steps were cut, and by which version of the rules.
            splitter=None if model.origin == ModelVersion.Origin.TRAINED else model.project.splitter,
            precision=precision or None,
            workspace=workspace(model.project),
        )


@dataclass(frozen=True)
class ImportedScores:
    """Scores that came in a file. Jobs only read the stored ones, so they need not wait behind training."""

    model: ModelVersion
    lane: ClassVar[Job.Lane] = Job.Lane.DATA

    def load(self) -> SolutionScorer:
        raise Refusal(CANNOT_SCORE)


@dataclass(frozen=True)
class Judges:
    """A judge or the panel. `judge_scores` makes its scores, from verdicts that are stored as labels."""

    model: ModelVersion

    @property
    def lane(self) -> Job.Lane:
        return judge_scores.lane(self.model)

    def load(self) -> SolutionScorer:
        raise Refusal(ONLY_JUDGES)


ONLY_JUDGES = "A judge scores a project's solutions, but it is no reward model to promote, try or train from."
CANNOT_SCORE = "Imported scores are no model, so they cannot score new solutions."
_BY_ORIGIN: dict[str, Callable[[ModelVersion], ScoreSource]] = {
    ModelVersion.Origin.TRAINED: LocalModel,
    ModelVersion.Origin.EXTERNAL: LocalModel,
    ModelVersion.Origin.IMPORTED: ImportedScores,
    ModelVersion.Origin.JUDGE: Judges,
    ModelVersion.Origin.REMOTE: RemoteModel,
}


def of(model: ModelVersion) -> ScoreSource:
    return _BY_ORIGIN[model.origin](model)


def workspace(project: Project) -> Path:
    """The project's folder for cached features and checkpoints. It is safe to delete."""
    return project_files.caches(project.pk)


def fetched(model: ModelVersion) -> str:
    """Bring the model's files to this machine, and return where transformers can load it from."""
    if model.origin == ModelVersion.Origin.TRAINED:
        storage.fetched_folder(model.folder, model.files, model)
    return model.location
