"""Gradient descent through the trunk: the loop that every stage of `lora` and `full` runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, LoraModel
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from rewardmodel.core.progress import Progress
from rewardmodel.network.checkpoints import Checkpoints
from rewardmodel.network.devices import without_cudnn_attention
from rewardmodel.network.model import RewardModel, finite
from rewardmodel.network.packing import Pack, batches
from rewardmodel.network.processes import Processes
from rewardmodel.network.tracking import Trackers

WARM_UP_SHARE = 0.05
WEIGHT_DECAY = 0.1


class Loss(NamedTuple):
    """One batch's loss: the summed log loss of `targets` targets, and a mean auxiliary loss."""

    total: Tensor
    targets: float
    auxiliary: Tensor | float = 0.0


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    packs: list[Pack]
    targets: int
    loss: Callable[[Sequence[Pack]], Loss]
    epochs: int
    rate: float


@dataclass
class _History:
    losses: list[float] = field(default_factory=list)
    validated: int = 0
    best_loss: float = math.inf
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Descent:
    model: RewardModel
    batch_tokens: int
    seed: int
    processes: Processes
    checkpoints: Checkpoints
    progress: Progress
    trackers: Trackers = field(default_factory=Trackers)

    def run(
        self, stage: Stage, validate: Callable[[], float] | None = None, keep: bool = False
    ) -> list[float]:
        """Trains the weights that are not frozen, and returns each update's log loss.

        The epoch for which `validate` gives the lowest loss is the one that stays. `keep` saves a last
        checkpoint, for a stage that another follows.
        """
        network, progress = self.model.network, self.progress
        weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        optimizer = torch.optim.AdamW(
            weights.values(), lr=stage.rate, betas=(0.9, 0.98), weight_decay=WEIGHT_DECAY, fused=True
        )
        history = _History()
        if saved := self.checkpoints.load(stage.name):
            network.load_state_dict(saved["weights"], strict=False)
            optimizer.load_state_dict(saved["optimizer"])
            history = _History(**saved["history"])
            progress.log(f"{stage.title} goes on from a checkpoint, after {len(history.losses):,} updates.")

        def save() -> None:
            state = {"weights": _detached(weights), "optimizer": optimizer.state_dict()}
            self.checkpoints.save(stage.name, {**state, "history": vars(history)})

        random = Random(self.seed)
        number, done, total = 0, 0, stage.epochs * len(stage.packs)
        with _gradients(self.model, list(weights.values())):
            for epoch in range(1, stage.epochs + 1):
                updates = batches(stage.packs, self.batch_tokens, random)
                for update in updates:
                    number, done = number + 1, done + len(update)
                    if number > len(history.losses):
                        elapsed = (done - len(update) / 2) / total
                        rate = stage.rate * min(elapsed / WARM_UP_SHARE, 1, 2 * (1 - elapsed))
                        optimizer.param_groups[0]["lr"] = rate
                        # Dropout then falls the same way in a resumed run.
                        torch.manual_seed(hash((self.seed, number, self.processes.rank)))
                        # Dividing by the mean count, not an update's own, gives every target one weight.
                        scale = len(updates) / stage.targets
                        loss = self._update(stage, update, scale, optimizer, done - len(update), total)
                        history.losses.append(loss)
                        values = {f"{stage.name}/loss": loss, f"{stage.name}/learning_rate": rate}
                        self.trackers.log(values, new_step=True)
                        if self.checkpoints.due:
                            save()
                if validate and epoch > history.validated:
                    history.validated, loss = epoch, validate()
                    progress.log(f"Epoch {epoch} of {stage.epochs}: validation log loss {loss:.3f}.")
                    self.trackers.log({"validation/log_loss": loss})
                    if loss < history.best_loss:
                        history.best_loss, history.best_epoch = loss, epoch
                        history.best_weights = _detached(weights, copy=True)

        if 0 < history.best_epoch < stage.epochs:
            progress.log(f"Keeping epoch {history.best_epoch}, whose validation log loss is the lowest.")
            network.load_state_dict(history.best_weights, strict=False)
        if keep:
            save()
        return history.losses

    def _update(
        self, stage: Stage, update: list[Pack], scale: float, optimizer: Any, done: int, total: int
    ) -> float:
        self.model.network.train()
        optimizer.zero_grad(set_to_none=False)
        sums = torch.zeros(2, device=self.model.device)
        for batch in batches(self.processes.share(update), self.model.batch_tokens):
            self.progress.advance(stage.title, done, total)
            loss = stage.loss(batch)
            # Gradient checkpointing repeats the forward pass here, and needs the same kernels.
            with without_cudnn_attention():
                (loss.total * scale + loss.auxiliary * len(batch) / len(update)).backward()
            sums += torch.stack([loss.total.detach(), sums.new_tensor(loss.targets)])
            done += len(batch)
        weights = optimizer.param_groups[0]["params"]
        self.processes.add_up([sums, *(weight.grad for weight in weights)])
        finite(torch.nn.utils.clip_grad_norm_(weights, 1.0).item())
        optimizer.step()
        return finite((sums[0] / sums[1].clamp(min=1)).item())


def _detached(weights: dict[str, Any], copy: bool = False) -> dict[str, Tensor]:
    return {name: weight.detach().to("cpu", copy=copy) for name, weight in weights.items()}


@contextmanager
def _gradients(model: RewardModel, weights: list[Any]) -> Iterator[None]:
    """Gradients that batches add into, and that a process has even in an update where it reads nothing."""
    embeddings = model.network.get_input_embeddings()
    for weight in weights:
        weight.grad = torch.zeros_like(weight)
    # Otherwise each batch makes, and adds, a gradient the size of the whole vocabulary.
    embeddings.sparse = True
    # Sharp attention gives numbers too small to matter, on which a CPU is very slow.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        embeddings.sparse = False
        model.network.zero_grad()


@contextmanager
def adapters(model: RewardModel, rank: int, *, last: bool) -> Iterator[None]:
    """Train only LoRA adapters and the classifier inside the block, and merge the adapters at its end.

    After the `last` stage the model is only fit to be saved.
    """
    # GPT-2 stores its matrices transposed.
    transposed = any(isinstance(module, Conv1D) for module in model.trunk.modules())
    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
    adapted = LoraModel(model.trunk, config, "default")
    for weight in model.trunk.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    yield
    if last:
        # In bf16 much of a small update would be rounded away, and a GPU may have no room for float32.
        model.network.cpu().float()
    adapted.merge_and_unload()
