"""From labelled trajectories to a saved process reward model."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

from rewardmodel.errors import Refusal
from rewardmodel.evaluation.steps import auc, class_frequencies, log_loss
from rewardmodel.network.encoding import Labels, encode_labels
from rewardmodel.network.finetuning import adapters, fine_tune
from rewardmodel.network.loading import load_base, save
from rewardmodel.network.model import RewardModel, finite
from rewardmodel.network.quick import FeatureCache, fit_head
from rewardmodel.network.tiny import new_tiny, one_thread
from rewardmodel.progress import Progress
from rewardmodel.records import Rating, StepProbabilities, Trajectory
from rewardmodel.settings import TINY, Preset, TrainingSettings

# Epochs and learning rate.
DEFAULTS = {Preset.QUICK: (300, 3e-3), Preset.LORA: (2, 2e-4), Preset.FULL: (2, 2e-5)}
TINY_EPOCHS, TINY_RATE = 30, 5e-3
# By default `tiny` reads no more tokens than this, unless one epoch holds more.
TINY_TOKEN_BUDGET = 2_400_000
CHART_POINTS = 200

Metrics = dict[str, float | int | None]


@dataclass(frozen=True)
class TrainingResult:
    """`settings` has its defaults filled in. `losses` is the training log loss, start to end, for a chart."""

    settings: TrainingSettings
    metrics: Metrics
    losses: list[float]


def train(
    trajectories: Sequence[Trajectory],
    validation: Sequence[Trajectory],
    settings: TrainingSettings,
    folder: Path,
    *,
    cache: Path | None = None,
    progress: Progress,
) -> TrainingResult:
    """Trains a PRM and saves it in `folder`. The preset `quick` keeps its features under `cache`."""
    if not any(item.alternatives or set(item.ratings) - {None} for item in trajectories):
        raise Refusal("There are no rated steps to train on. Label or import some solutions first.")
    progress.advance("Loading the base model")
    torch.manual_seed(settings.seed)
    from_scratch = settings.base_model == TINY
    if from_scratch:
        model = new_tiny(trajectories, settings.max_tokens)
    else:
        model = load_base(settings.base_model, settings.max_tokens)
    if not model.shares_prefixes:
        progress.log("This base cannot share prefixes between solutions, so it reads them in plain batches.")

    labels = encode_labels(trajectories, model.tokenizer, progress)
    held_out = encode_labels(validation, model.tokenizer, progress)
    limit = f"the limit of {model.tokenizer.model_max_length:,} tokens"
    if not labels.ratings:
        raise Refusal(f"Every rated step ends beyond {limit}. Raise the token limit.")
    for name, lost in (("training", labels.lost), ("validation", held_out.lost)):
        if lost:
            progress.log(f"Left out {lost:,} of the {name} ratings: their steps end beyond {limit}.")

    preset, epochs, rate = _defaults(settings, model, labels)
    settings = replace(
        settings,
        preset=preset,
        epochs=epochs,
        learning_rate=rate,
        max_tokens=model.tokenizer.model_max_length,
    )
    progress.log(
        f"Training {settings.base_model} ({preset}) on {model.device.type.upper()}. "
        f"Rated steps: {len(labels.all_ratings):,}. Epochs: {epochs}."
    )
    if preset is Preset.QUICK:
        store = FeatureCache(model, cache)
        features = store.features(labels, "Reading the training steps", progress)
        losses = fit_head(model, labels, features, epochs, rate, progress)
        features = store.features(held_out, "Reading the validation steps", progress)
        predictions = held_out.for_each_rating(model.predict(features))
    else:
        with (
            adapters(model) if preset is Preset.LORA else nullcontext(),
            one_thread() if from_scratch else nullcontext(),
        ):
            losses = fine_tune(
                model,
                labels,
                held_out,
                epochs=epochs,
                rate=rate,
                seed=settings.seed,
                from_scratch=from_scratch,
                progress=progress,
            )
        predictions = model.predict_ratings(held_out, progress)
    # No loss has yet shown what the last update did to the weights.
    for features in model.features(model.pack(labels.tree, labels.branches[:1])):
        finite(sum(map(sum, model.predict(features).values())))

    progress.advance("Saving the model")
    save(model, folder)
    stride = -(-len(losses) // CHART_POINTS)
    chart = [fmean(losses[start : start + stride]) for start in range(0, len(losses), stride)]
    return TrainingResult(settings, _metrics(labels, held_out, predictions), chart)


def _defaults(settings: TrainingSettings, model: RewardModel, labels: Labels) -> tuple[Preset, int, float]:
    if settings.base_model == TINY:
        tokens = sum(map(len, model.pack(labels.tree, labels.branches)))
        preset, epochs, rate = Preset.FULL, max(1, min(TINY_EPOCHS, TINY_TOKEN_BUDGET // tokens)), TINY_RATE
    else:
        preset = settings.preset or (Preset.QUICK if model.device.type == "cpu" else Preset.LORA)
        epochs, rate = DEFAULTS[preset]
    return preset, settings.epochs or epochs, settings.learning_rate or rate


def _metrics(labels: Labels, held_out: Labels, predicted: Sequence[StepProbabilities]) -> Metrics:
    ratings = held_out.all_ratings
    return {
        "train_solutions": labels.solutions,
        "train_steps": len(labels.all_ratings),
        "lost_steps": labels.lost + held_out.lost,
        "validation_solutions": held_out.solutions,
        "validation_steps": len(ratings),
        "step_log_loss": log_loss(ratings, predicted),
        "baseline_log_loss": log_loss(ratings, [class_frequencies(labels.all_ratings)] * len(ratings)),
        "step_auc": auc(
            [rating is not Rating.NEGATIVE for rating in ratings], [step.score for step in predicted]
        ),
    }
