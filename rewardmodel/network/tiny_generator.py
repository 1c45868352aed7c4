"""A small language model that learns to write solutions, from scratch, for the studies."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from transformers import LlamaForCausalLM

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Outcome
from rewardmodel.network import loading
from rewardmodel.network.checkpoints import Checkpoints
from rewardmodel.network.encoding import SEPARATOR
from rewardmodel.network.optimization import Descent, Loss, Stage
from rewardmodel.network.packing import Pack, pack
from rewardmodel.network.processes import Processes
from rewardmodel.network.tiny import new_tiny, one_thread
from rewardmodel.training.settings import TINY, TrainingSettings

# It is prompted with the problem alone, laid out as a reward model reads it.
TEMPLATE = "{{ messages[-1].content }}{{ '\\n' }}"


def train_generator(
    worked: Sequence[Outcome], folder: Path, settings: TrainingSettings, pieces: str, progress: Progress
) -> list[float]:
    """Train a language model for one epoch. It serves as a generator, and as a reward model's base."""
    torch.manual_seed(settings.seed)
    processes = Processes()
    model = new_tiny(worked, settings.but(base_model=TINY), processes.device, pieces)
    tokenizer, tree, head = model.tokenizer, model.new_tree(), loading.tied_head(model)
    packs = pack(tree, [tree.add(item.problem, item.steps) for item in worked], 0)
    [newline], end = tokenizer.encode(SEPARATOR), tokenizer.pad_token_id

    def loss(batch: Sequence[Pack]) -> Loss:
        # A problem's numbers are random, so only the solution's tokens are targets.
        starts = [item.tokens.index(newline) for item in batch]
        rows = ([-1] * at + item.tokens[at + 1 :] + [end] for at, item in zip(starts, batch, strict=True))
        following = model.padded(rows, filler=-1)
        logits = head(model.states(batch)[following >= 0])
        return Loss(cross_entropy(logits, following[following >= 0], reduction="sum"), len(logits))

    targets = sum(len(item) - item.tokens.index(newline) for item in packs)
    stage = Stage(
        "text", f"Training the {folder.name}", packs, targets, loss, 1, settings.learning_rate or 0.0
    )
    checkpoints = Checkpoints(None, "", processes)
    with one_thread():
        losses = Descent(
            model, settings.batch_tokens or 0, settings.seed, processes, checkpoints, progress
        ).run(stage)

    config = model.network.config
    config.update({"tie_word_embeddings": True, "eos_token_id": end, "use_cache": True})
    writer = LlamaForCausalLM(config)
    writer.model.load_state_dict(model.trunk.state_dict())
    tokenizer.chat_template = TEMPLATE
    with loading.quiet():
        writer.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return losses
