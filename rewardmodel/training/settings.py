"""What a researcher may choose about a training run. The page, the command and the API are made from this."""

from enum import StrEnum
from typing import Self

from pydantic import model_validator

from rewardmodel.core.records import Kind
from rewardmodel.core.settings import Settings, setting

TINY = "tiny"
CPU_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE_CPU_BASE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GPU_BASE = "Qwen/Qwen2.5-Math-1.5B-Instruct"


class Preset(StrEnum):
    """Which parameters are trained."""

    QUICK = "quick"
    LORA = "lora"
    FULL = "full"


class Pooling(StrEnum):
    """How the hidden states of a step's tokens become the features that the step is rated from."""

    LAST = "last"
    MEAN = "mean"


class Precision(StrEnum):
    FLOAT32 = "float32"
    BF16 = "bf16"


class Tracker(StrEnum):
    TENSORBOARD = "tensorboard"
    MLFLOW = "mlflow"
    WANDB = "wandb"


class TrainingSettings(Settings, frozen=True):
    """The settings of one run. None stands for the default of the base, the preset and the machine."""

    kind: Kind = setting(
        Kind.PRM, "Kind", "A PRM learns from step labels, an ORM from whether final answers are right."
    )
    base_model: str | None = setting(
        None,
        "Base model",
        f"A causal Hugging Face model, or {TINY} for a small one trained from scratch.",
        min_length=1,
        max_length=1000,
    )
    preset: Preset | None = setting(
        None,
        "Preset",
        "quick trains only the classifier, lora adds adapters, and full trains every parameter. "
        "The default is quick on a CPU and lora on a GPU.",
    )
    pooling: Pooling | None = setting(
        None,
        "Pooling",
        "Rate a step from its last token's hidden state, or from the mean over its tokens. "
        "The mean does better on real solutions. Default: last, or as in the earlier model.",
    )
    tune: bool | None = setting(
        None,
        "Tune on validation labels",
        "For quick: choose the layers and the L2 penalty, unless they are given, by validation log loss. "
        "Default: off, or as in the earlier model.",
    )
    surprise: bool | None = setting(
        None,
        "Surprisal at numbers",
        "For quick: also rate a step by how little the base expects its numbers. "
        "It finds more errors in maths, "
        "and reads every layer. Default: off, or as in the earlier model.",
    )
    epochs: int | None = setting(
        None, "Epochs", "Passes over the labels. Default: 2, or 1 for an ORM, or 100 for quick.", ge=1
    )
    learning_rate: float | None = setting(
        None,
        "Learning rate",
        "The peak rate. Default: 0.01 for quick, 0.0003 for lora and 0.00002 for full.",
        gt=0,
        allow_inf_nan=False,
    )
    batch_tokens: int | None = setting(
        None,
        "Global batch size, in tokens",
        "Summed over all processes, for lora and full. Default: 4,096.",
        ge=1,
    )
    max_tokens: int | None = setting(
        None,
        "Token limit",
        "The longest problem and solution, in training and scoring. Default: 2,048, or what the base reads.",
        ge=1,
    )
    seed: int = setting(0, "Seed", "Fixes the initialization and the order of the batches.", ge=0, lt=2**63)
    layers: int | None = setting(
        None,
        "Layers",
        "How many of the base's first layers to keep. Default: half for quick, and otherwise all.",
        ge=1,
        le=256,
    )
    heads: int = setting(16, "Heads", "The size of quick's ensemble of classifiers.", ge=1, le=256)
    l2_penalty: float | None = setting(
        None,
        "L2 penalty",
        "The strength of the penalty on quick's classifiers. Default: 1.",
        gt=0,
        le=1e6,
    )
    lora_rank: int = setting(16, "LoRA rank", "The rank of lora's adapters.", ge=1, le=1024)
    lm_epochs: int = setting(
        1, "Continued pretraining: epochs", "Passes over the mathematical text, if there is any.", ge=1
    )
    lm_learning_rate: float | None = setting(
        None,
        "Continued pretraining: learning rate",
        "Default: that of full for the preset full, or else that of lora.",
        gt=0,
        allow_inf_nan=False,
    )
    precision: Precision | None = setting(
        None,
        "Precision",
        "Default: bf16 on a GPU that has it, or else float32. A project's quick models inherit bf16.",
    )
    gradient_checkpointing: bool | None = setting(
        None,
        "Gradient checkpointing",
        "Less memory for about a third more time. Default: on for a base of over 500 million parameters.",
    )
    processes: int = setting(
        1, "Processes", "Data-parallel processes on this machine: one for each GPU to use.", ge=1, le=64
    )
    report_to: tuple[Tracker, ...] = setting(
        (),
        "Report to",
        "Experiment trackers for the losses and metrics. Each must be installed on the worker.",
    )

    @model_validator(mode="after")
    def _tiny_is_trained_whole(self) -> Self:
        if self.base_model == TINY and self.preset not in (None, Preset.FULL):
            raise ValueError(
                f"The base {TINY} starts from scratch, so its only preset is full. "
                f"For {self.preset}, name a pretrained base model."
            )
        if self.surprise and (self.base_model == TINY or self.preset not in (None, Preset.QUICK)):
            raise ValueError("Surprisal is for the preset quick, on a pretrained base.")
        return self
