"""From labelled solutions to a saved reward model."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Example, Kind, Outcome, StepProbabilities
from rewardmodel.evaluation import steps as measures
from rewardmodel.network import defaults, loading, quick, tracking
from rewardmodel.network.checkpoints import Checkpoints
from rewardmodel.network.devices import default_precision, describe_device, memory_advice
from rewardmodel.network.encoding import Labels, encode_labels
from rewardmodel.network.features import FeatureCache
from rewardmodel.network.model import RewardModel
from rewardmodel.network.objectives import LabelLoss, TextLoss
from rewardmodel.network.optimization import Descent, Stage, adapters
from rewardmodel.network.packing import Pack
from rewardmodel.network.processes import Processes, launch
from rewardmodel.network.tiny import new_tiny, one_thread
from rewardmodel.text.steps import Splitter
from rewardmodel.text.token_limits import fitting_limit
from rewardmodel.training import mathtext, model_card
from rewardmodel.training.memory import ways_to_save_memory
from rewardmodel.training.settings import TINY, Precision, Preset, TrainingSettings

CHART_POINTS = 200


@dataclass(frozen=True)
class TrainingResult:
    """What `train` returns. `settings` has its defaults filled in, and `losses` is the loss curve."""

    settings: TrainingSettings
    metrics: dict[str, float | int | None]
    losses: list[float]


def train(
    examples: Sequence[Example],
    folder: str | Path,
    settings: TrainingSettings | None = None,
    *,
    validation: Sequence[Example] = (),
    math_text: Sequence[str] = (),
    test_problems: Sequence[str] = (),
    warm_start: str | Path | None = None,
    splitter: Splitter | None = None,
    workspace: str | Path | None = None,
    progress: Progress | None = None,
    run_name: str | None = None,
) -> TrainingResult:
    """Train a reward model, and save it in `folder`.

    Args:
        examples: Trajectories for a PRM, or outcomes for an ORM.
        validation: More of the same, from other problems. They measure the model, and choose its best epoch
            or, with the setting `tune`, its layer and L2 penalty.
        math_text: Documents for a first stage of language-model training.
        test_problems: A document that quotes one of these, or a validation problem, is left out.
        warm_start: The folder of an earlier model, which takes the place of the base. If that was a local
            folder, `math_text` needs it named in the settings too.
        splitter: How the saved model will split a raw completion.
        workspace: A folder for cached features and for checkpoints. With it, the same call goes on from
            where a killed one stopped.
        run_name: What the trackers in `report_to` call this run. By default, the name of `folder`.
    """
    settings, progress = settings or TrainingSettings(), progress or Progress()
    _check(examples, validation, settings.kind)
    tracking.require_installed(settings)
    clean = mathtext.without(math_text, {*test_problems, *(example.problem for example in validation)})
    if math_text:
        quoting = len(math_text) - len(clean)
        progress.log(f"Left out {quoting:,} of {len(math_text):,} texts, which quote a held-out problem.")
    run = _Run(
        examples=examples,
        validation=validation,
        texts=clean,
        wanted=settings,
        folder=Path(folder),
        warm_start=str(warm_start) if warm_start else None,
        splitter=splitter or Splitter(),
        workspace=Path(workspace) if workspace else None,
        name=run_name or Path(folder).resolve().name,
    )
    if settings.processes > 1 and Processes().count == 1:
        return launch(run, settings.processes, progress)
    return run(progress)


def _check(examples: Sequence[Example], validation: Sequence[Example], kind: Kind) -> None:
    if any(isinstance(example, Outcome) != (kind is Kind.ORM) for example in (*examples, *validation)):
        raise Refusal("A PRM learns from trajectories, and an ORM from outcomes.")
    if not any(
        item.steps if isinstance(item, Outcome) else item.alternatives or set(item.ratings) - {None}
        for item in examples
    ):
        wanted = "rated steps" if kind is Kind.PRM else "graded solutions"
        raise Refusal(f"There are no {wanted} to train on. Label or import some solutions first.")


@dataclass(frozen=True)
class _Run:
    """One training run, as a callable that can be sent to each of the processes that share it."""

    examples: Sequence[Example]
    validation: Sequence[Example]
    texts: Sequence[str]
    wanted: TrainingSettings
    folder: Path
    warm_start: str | None
    splitter: Splitter
    workspace: Path | None
    name: str

    def __call__(self, progress: Progress) -> TrainingResult:
        processes = Processes()
        progress.advance("Loading the base model")
        torch.manual_seed(self.wanted.seed)
        progress.log(f"Device: {describe_device(processes.device)}")
        settings = self.wanted
        if self.warm_start:
            settings = settings.but(base_model=loading.base_of(self.warm_start))
        settings = defaults.for_machine(settings, processes.device)
        # Checkpointing saves nothing until there are activations.
        with memory_advice(ways_to_save_memory(settings.but(gradient_checkpointing=True))):
            model, depths = self._load(settings, processes)
        if not model.shares_prefixes:
            progress.log("This base cannot share prefixes between solutions, so it reads plain batches.")
        labels, held_out = self._encode(model, progress)
        grid = quick.search_grid(settings, model, depths, held_out, progress)
        settings = defaults.for_model(settings, model, labels)
        settings = settings.but(layers=grid.depths[-1], processes=processes.count)
        progress.log(
            f"Training {settings.base_model} ({settings.preset}, {settings.precision}) on "
            f"{model.device.type.upper()}. Solutions: {labels.solutions:,}. Epochs: {settings.epochs}."
        )
        if settings.gradient_checkpointing:
            model.recompute_activations()
        checkpoints = Checkpoints(self.workspace, self._key(settings), processes)
        descent = Descent(model, settings.batch_tokens or 0, settings.seed, processes, checkpoints, progress)
        with (
            memory_advice(ways_to_save_memory(settings)),
            tracking.tracked(settings, self.name, self.workspace, progress) as trackers,
        ):
            result = self._train(replace(descent, trackers=trackers), settings, grid, labels, held_out)
            trackers.log({f"final/{name}": value for name, value in result.metrics.items()})
        checkpoints.discard()
        return result

    def _train(
        self, descent: Descent, settings: TrainingSettings, grid: quick.Grid, labels: Labels, held_out: Labels
    ) -> TrainingResult:
        model, processes, progress = descent.model, descent.processes, descent.progress
        predictions: list[StepProbabilities] | None
        with one_thread() if settings.base_model == TINY else nullcontext():
            if self.texts:
                self._learn_text(descent, settings)
            model.keep_layers(grid.depths[-1])
            if settings.preset is Preset.QUICK:
                cache = FeatureCache(model, self.workspace, grid.depths)
                settings, losses, predictions = quick.train_probes(
                    model, cache, grid, settings, labels, held_out, processes, progress
                )
                model.keep_layers(settings.layers or model.layers)
                for loss in losses:
                    descent.trackers.log({"labels/loss": loss}, new_step=True)
            else:
                losses, predictions = _fine_tune(descent, settings, labels, held_out)

        if processes.is_main:
            progress.advance("Saving the model")
            base = model_card.public_name(str(settings.base_model))
            loading.save(model, self.folder, {"base_model": base, "splitter": asdict(self.splitter)})
        if predictions is None:
            predictions = processes.from_main(
                lambda: self._predict_as_saved(held_out, model.device, progress)
            )
        result = TrainingResult(settings, _metrics(model, labels, held_out, predictions), _thinned(losses))
        if processes.is_main:
            self._write_card(result)
        return result

    def _predict_as_saved(
        self, held_out: Labels, device: torch.device, progress: Progress
    ) -> list[StepProbabilities]:
        """Load the saved model as `Scorer` would on this machine, and predict the validation labels."""
        if not held_out.ratings:
            return []
        name = str(self.folder)
        with loading.loading("The saved model does not load"):
            model = loading.load_trained(name, loading.base_config(name), default_precision(device), device)
        packs = model.pack(held_out.tree, held_out.branches)
        return held_out.for_each_rating(_predict_packs(model, packs, held_out, progress))

    def _load(self, settings: TrainingSettings, processes: Processes) -> tuple[RewardModel, list[int]]:
        """Return the model, and the numbers of layers that it may keep."""
        if settings.base_model == TINY and not self.warm_start:
            model = new_tiny(self.examples, settings, processes.device)
            model.pooling = settings.pooling or model.pooling
            return model, defaults.candidate_layers(settings, model.network.config)
        name = self.warm_start or str(settings.base_model)
        depths = defaults.candidate_layers(settings, loading.base_config(name))
        # Training on text needs every layer, since it is the last that predicts the next token.
        layers = depths[-1] if settings.preset is Preset.QUICK and not self.texts else None
        return loading.load_base(name, settings, processes.device, layers), depths

    def _encode(self, model: RewardModel, progress: Progress) -> tuple[Labels, Labels]:
        labels = encode_labels(self.examples, model.tokenizer, progress)
        held_out = encode_labels(self.validation, model.tokenizer, progress)
        limit = f"the limit of {model.tokenizer.model_max_length:,} tokens"
        advice = _on_raising_the_limit(model, max(labels.longest, held_out.longest))
        if not labels.targets:
            raise Refusal(f"Everything that is labelled ends beyond {limit}. {advice}")
        for name, part in (("training", labels), ("validation", held_out)):
            if part.lost_ratings:
                progress.log(
                    f"Over {limit}: {part.lost_solutions:,} of the {name} solutions. "
                    f"Labels left out for that: {part.lost_ratings:,}."
                )
        if labels.lost_ratings or held_out.lost_ratings:
            progress.log(f"The steps that fit are still learnt from. {advice}")
        return labels, held_out

    def _key(self, settings: TrainingSettings) -> str:
        """Hash the run's settings and data, so that it never resumes from another run's checkpoint."""
        digest = hashlib.sha256()
        for part in ([settings, self.warm_start], self.examples, self.validation, self.texts):
            digest.update(b"\n")
            for item in part:
                digest.update(ascii(item).encode())
        return digest.hexdigest()[:32]

    def _learn_text(self, descent: Descent, settings: TrainingSettings) -> None:
        model = descent.model
        if settings.base_model == TINY:
            head = loading.tied_head(model)
        else:
            head = loading.load_language_head(str(self.wanted.base_model or settings.base_model), model)
        loss = TextLoss(model, head, self.texts)
        if not loss.packs:
            return
        rate = settings.lm_learning_rate or 0.0
        stage = Stage("text", "Reading mathematics", loss.packs, loss.targets, loss, settings.lm_epochs, rate)
        with _learning(model, settings, last=False):
            losses = descent.run(stage, keep=True)
        descent.progress.log(
            f"Read {loss.targets:,} tokens. Their log loss went from {losses[0]:.2f} to {losses[-1]:.2f}."
        )

    def _write_card(self, result: TrainingResult) -> None:
        text = model_card.model_card(
            result.settings, result.metrics, texts=len(self.texts), warm=bool(self.warm_start)
        )
        (self.folder / "README.md").write_text(text, encoding="utf-8")


def _on_raising_the_limit(model: RewardModel, longest: int) -> str:
    # `tiny` is built to whatever limit it is given.
    reads = loading.context_length(model.network.config) if model.network.name_or_path else None
    if reads and reads < longest:
        return f"The labels need a token limit of {longest:,}, and this base reads at most {reads:,}."
    fitting = fitting_limit(longest)
    return f"Raise the token limit to {min(fitting, reads or fitting):,}, which fits every label."


def _learning(model: RewardModel, settings: TrainingSettings, *, last: bool) -> AbstractContextManager[None]:
    if settings.preset is Preset.FULL:
        return nullcontext()
    torch.manual_seed(settings.seed)
    return adapters(model, settings.lora_rank, last=last)


def _fine_tune(
    descent: Descent, settings: TrainingSettings, labels: Labels, held_out: Labels
) -> tuple[list[float], list[StepProbabilities] | None]:
    """Return each update's loss and, if the saved model will give the same, the validation predictions."""

    def validate() -> float:
        return measures.log_loss(held_out.all_ratings, _predict(descent, held_out)) or 0.0

    model, epochs = descent.model, settings.epochs or 0
    loss = LabelLoss(model, labels, from_scratch=settings.base_model == TINY)
    packs = model.pack(labels.tree, labels.target_branches)
    picks_epoch = epochs > 1 and len(held_out.all_ratings) >= defaults.RATINGS_TO_TUNE
    stage = Stage("labels", "Training", packs, loss.targets, loss, epochs, settings.learning_rate or 0.0)
    with _learning(model, settings, last=True):
        losses = descent.run(stage, validate if picks_epoch else None)
        # No loss has yet shown whether the last update left the weights finite.
        for features in model.features(packs[:1]):
            model.predict(features)
        # Weights that learn in bf16 are merged and saved in float32, which rounds differently.
        return losses, None if settings.precision is Precision.BF16 else _predict(descent, held_out)


def _predict(descent: Descent, labels: Labels) -> list[StepProbabilities]:
    """Return a prediction for each of `labels.all_ratings`."""
    model = descent.model
    packs = descent.processes.share(model.pack(labels.tree, labels.branches))
    predictions = _predict_packs(model, packs, labels, descent.progress)
    return labels.for_each_rating(descent.processes.merge(predictions))


def _predict_packs(
    model: RewardModel, packs: Sequence[Pack], labels: Labels, progress: Progress
) -> dict[int, StepProbabilities]:
    total = sum(node in labels.ratings for item in packs for node in item.spans)
    predictions: dict[int, StepProbabilities] = {}
    for features in model.features(packs):
        predictions |= model.predict({node: row for node, row in features.items() if node in labels.ratings})
        progress.advance("Validating", len(predictions), total)
    return predictions


def _metrics(
    model: RewardModel, labels: Labels, held_out: Labels, predicted: Sequence[StepProbabilities]
) -> dict[str, float | int | None]:
    ratings = held_out.all_ratings
    position_baseline = measures.by_position(
        labels.positions, labels.all_ratings, held_out.positions, model.classes
    )
    return {
        "train_solutions": labels.solutions,
        "train_labels": len(labels.all_ratings),
        "validation_solutions": held_out.solutions,
        "validation_labels": len(ratings),
        "too_long_solutions": labels.lost_solutions + held_out.lost_solutions,
        "lost_labels": labels.lost_ratings + held_out.lost_ratings,
        "log_loss": measures.log_loss(ratings, predicted),
        "baseline_log_loss": measures.log_loss(ratings, position_baseline),
        "auc": measures.rating_auc(ratings, predicted),
        "baseline_auc": measures.rating_auc(ratings, position_baseline),
    }


def _thinned(losses: list[float]) -> list[float]:
    stride = -(-len(losses) // CHART_POINTS)
    return [fmean(losses[start : start + stride]) for start in range(0, len(losses), stride)]
