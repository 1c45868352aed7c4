"""Labels and small untrained bases for the tests of `rewardmodel.network`."""

import torch
from transformers import AutoConfig, AutoModel

from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Alternative, Outcome, Rating, Trajectory
from rewardmodel.network.tiny import new_tiny
from rewardmodel.training.settings import TrainingSettings

GOOD, IDLE, BAD = Rating.POSITIVE, Rating.NEUTRAL, Rating.NEGATIVE
SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}


class Recorder(Progress):
    def __init__(self):
        self.stages, self.lines = [], []

    def advance(self, stage, done=0, total=0):
        self.stages.append((stage, done, total))

    def log(self, message):
        self.lines.append(message)


def verdicts(numbers):
    """Labels that any working model learns: a step's last word gives its rating away."""
    return [
        Trajectory(
            f"Problem {number}",
            ("Well, hmm", "That is right"),
            (IDLE, GOOD),
            (Alternative(1, "That is wrong", BAD),),
        )
        for number in numbers
    ]


def outcomes(numbers):
    return [
        Outcome(f"Problem {number}", ("Well, hmm", f"That is {word}"), word == "right")
        for number in numbers
        for word in ("right", "wrong")
    ]


def save_base(folder, architecture="llama", seed=0, model_class=AutoModel, **options):
    """Its tokenizer has learnt no merges, so a text has as many tokens as bytes."""
    tokenizer = new_tiny([], TrainingSettings()).tokenizer
    shape = {**SHAPE, "num_key_value_heads": 4, "max_position_embeddings": 1024, "initializer_range": 0.1}
    ids = {"pad_token_id": 0, "bos_token_id": 0, "eos_token_id": 0}
    config = AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **(shape | ids | options))
    torch.manual_seed(seed)
    model_class.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
