"""What the designs share: training one model, and measuring how well it chooses."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import Grade, Rating
from rewardmodel.evaluation.best_of_n import Pool
from rewardmodel.evaluation.candidates import EvaluatedSolution, grouped
from rewardmodel.network import defaults
from rewardmodel.network.devices import default_device
from rewardmodel.network.refitting import RefittableScorer
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.tiny import one_thread
from rewardmodel.network.training import TrainingResult, train
from rewardmodel.scoring.scores import ScoredSolution
from rewardmodel.studies.catalog import Scale
from rewardmodel.studies.material import Item, Labels, Material
from rewardmodel.training.settings import Precision, Preset, TrainingSettings

FEWEST = 4
# A small model usually fits its labels to a log loss well under this. Above it, its training has stalled.
STALLED_LOSS = 0.2
# A run is named by plain values, and gives plain values, so that both can be stored and sent.
Run = dict[str, Any]
Result = dict[str, Any]


@dataclass(frozen=True)
class Design:
    """One study on one material. It first tunes each of `arms` on validation problems, then does `runs`."""

    material: Material
    scale: Scale
    tuning_seeds: ClassVar[int] = 1
    restarts_if_stalled: ClassVar[bool] = False
    # For the preset `quick`: the model of each kind of label, and the settings that it was trained with.
    _refittable: dict[Labels, tuple[RefittableScorer, TrainingSettings]] = field(default_factory=dict)

    def items(self) -> list[Item]:
        """The solutions that every arm can learn from."""
        raise NotImplementedError

    def arms(self) -> list[Labels]:
        raise NotImplementedError

    def runs(self, rates: dict[str, float]) -> list[Run]:
        raise NotImplementedError

    def perform(self, run: Run) -> Result:
        raise NotImplementedError

    def read(self, results: list[Result]) -> dict[str, Any]:
        """Summarize the runs: `panels` for the figure and table, `findings` in words, and other figures."""
        raise NotImplementedError

    def validation(self) -> list[Item]:
        return self.material.validation

    def sizes(self) -> list[int]:
        largest = min(self.material.largest, len(self.items()))
        return [largest >> halvings for halvings in reversed(range(self.scale.sizes))]

    def largest_n(self) -> int:
        return max(Counter(item.problem for item in self.material.test).values())

    def require_test_data(self) -> None:
        if not leave_a_choice(self.material.test):
            raise Refusal(
                "A study needs test problems with both right and wrong samples. Import or sample more."
            )

    def tuning_measure(self) -> str | None:
        """Name what `validate` measures, or return None if the validation problems allow no tuning."""
        return "best_of_n" if leave_a_choice(self.validation()) else None

    def validate(self, scorer: Scorer) -> float:
        return fmean(self.accuracies(scorer, self.validation()))

    @contextmanager
    def trained(self, items: Sequence[Item], labels: Labels, seed: int, rate: float) -> Iterator[Scorer]:
        """Train a model for use within the block. Of a `quick` model, only the classifiers are new."""
        settings = _settings(self.material, len(items), labels, seed, rate)
        if settings.preset is not Preset.QUICK:
            with trained(self.material, items, labels, seed, rate, self.restarts_if_stalled) as scorer:
                yield scorer
            return
        examples, workspace = list(map(labels.example, items)), self.material.workspace
        if labels in self._refittable:
            model, filled = self._refittable[labels]
            model.refit(examples, filled.but(seed=seed, learning_rate=settings.learning_rate))
        else:
            with TemporaryDirectory() as folder:
                filled = train(examples, folder, settings, workspace=workspace).settings
                model = RefittableScorer(folder, precision=settings.precision, workspace=workspace)
            self._refittable[labels] = model, filled
        yield model

    def require_enough(self, what: str) -> None:
        if self.sizes()[0] < FEWEST:
            raise Refusal(f"This study needs more {what}: there are {len(self.items()):,} on train problems.")

    def drawn(self, size: int, seed: int) -> list[Item]:
        """Draw solutions uniformly, alike for every arm. A smaller draw is part of a larger one."""
        items = self.items()
        return Random(seed).sample(items, len(items))[:size]

    def accuracies(self, scorer: Scorer, items: Sequence[Item]) -> list[float]:
        """For each problem, the chance that the top-scoring of its samples is right."""
        return best_of_n(candidates(items, score(scorer, items)))


def best_of_n(samples: Sequence[EvaluatedSolution]) -> list[float]:
    return [
        pool.ranked([sample.score for sample in pool.samples], [len(pool.samples)])[0]
        for pool in pools(samples)
    ]


def _settings(material: Material, size: int, labels: Labels, seed: int, rate: float) -> TrainingSettings:
    """Return the settings for a run on `size` solutions. `rate` is a multiple of the usual learning rate."""
    # A small base gains no speed from bf16, and in float32 a GPU's results are comparable with a CPU's.
    settings = material.settings.but(precision=Precision.FLOAT32) if material.passes else material.settings
    settings = defaults.for_machine(settings, default_device())
    return settings.but(
        kind=labels.kind,
        seed=seed,
        learning_rate=rate * defaults.learning_rate(settings),
        epochs=math.ceil(material.passes / size) if material.passes else settings.epochs,
    )


@contextmanager
def trained(
    material: Material, items: Sequence[Item], labels: Labels, seed: int, rate: float, restart: bool = False
) -> Iterator[Scorer]:
    """Train a model from its base. It has no workspace, since two like runs must not share a checkpoint.

    With `restart`, a small model whose training stalls gets a second try with another seed, and the one with
    the lower training loss is kept.
    """
    settings = _settings(material, len(items), labels, seed, rate)
    with TemporaryDirectory() as folder, one_thread() if material.passes else nullcontext():
        examples = list(map(labels.example, items))
        model = Path(folder, "first")
        loss = _final_loss(train(examples, model, settings))
        if restart and material.passes and loss > STALLED_LOSS:
            second = Path(folder, "second")
            if _final_loss(train(examples, second, settings.but(seed=seed + 1000))) < loss:
                model = second
        yield Scorer(model, precision=settings.precision)


def _final_loss(result: TrainingResult) -> float:
    """Average the training loss over the last eighth of a run, since one batch's is noisy."""
    return fmean(result.losses[-math.ceil(len(result.losses) / 8) :])


def score(scorer: Scorer, items: Sequence[Item]) -> list[ScoredSolution]:
    distinct = list(dict.fromkeys((item.problem, item.steps) for item in items))
    scored = dict(zip(distinct, scorer.stream(distinct), strict=True))
    return [scored[item.problem, item.steps] for item in items]


def candidates(
    items: Sequence[Item], prm: Sequence[ScoredSolution] = (), orm: Sequence[ScoredSolution] = ()
) -> list[EvaluatedSolution]:
    return [
        EvaluatedSolution(
            id=index,
            problem=item.problem,
            steps=len(item.steps),
            grade=item.grade,
            answer=item.answer,
            score=prm[index].score if prm else None,
            step_scores=prm[index].step_scores if prm else None,
            strict_step_scores=[step.positive for step in prm[index].probabilities] if prm else None,
            orm_score=orm[index].score if orm else None,
            ratings=item.truth,
        )
        for index, item in enumerate(items)
    ]


def pools(samples: Sequence[EvaluatedSolution]) -> list[Pool]:
    return list(map(Pool, grouped(samples, lambda sample: sample.problem).values()))


def leave_a_choice(items: Sequence[Item]) -> bool:
    """Whether any problem has both a right sample and another, without which all ways to choose are equal."""
    right = {item.problem for item in items if item.grade is Grade.CORRECT}
    return any(item.problem in right and item.grade is not Grade.CORRECT for item in items)


def baselines(items: Sequence[Item]) -> dict[str, float]:
    """Measure the baselines on all of each problem's samples. The exact checker picks any clean one."""
    rows: dict[str, list[float]] = defaultdict(list)
    for pool in pools(candidates(items)):
        n = len(pool.samples)
        rows["Oracle"] += pool.oracle([n])
        rows["Majority vote"] += pool.voted([1.0] * n, [n])
        rows["Random pick"].append(pool.random())
        truths = [items[sample.id].truth for sample in pool.samples]
        if all(truths):
            rows["Exact checker"] += pool.ranked([Rating.NEGATIVE not in (t or ()) for t in truths], [n])
    return {name: fmean(values) for name, values in rows.items() if len(values) == len(rows["Oracle"])}
