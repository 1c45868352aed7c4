"""A GPU against two CPU threads of the same machine: `python -m benchmarks.gpu`.

Each preset trains in each precision on a randomly initialised base in the shape of SmolLM2-135M, so nothing
is downloaded. The table gives tokens a second, and how far the GPU's scores are from the CPU's in float32.
"""

import multiprocessing
import os
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import LlamaConfig, LlamaModel

from benchmarks import argument_parser
from rewardmodel import Progress, Rating, Scorer, TrainingSettings, Trajectory, train
from rewardmodel.network.devices import default_device
from rewardmodel.network.loading import quiet
from rewardmodel.network.tiny import new_tiny
from rewardmodel.training.settings import Precision, Preset

SMOL = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9}
TINY = {"hidden_size": 36, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 9}
CPU_THREADS = 2


class Stopwatch(Progress):
    """Times a training run without the loading of its base and the saving of its model."""

    def __init__(self) -> None:
        self.began: dict[str, float] = {}

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.began.setdefault(stage, time.perf_counter())

    @property
    def seconds(self) -> float:
        _loading, working, *_, saving = self.began.values()
        return saving - working


def solutions(count: int) -> list[Trajectory]:
    """About 300 tokens each, since the base's tokens are bytes. Half end in a wrong step."""
    random, made = Random(0), []
    for number in range(count):
        pairs = [(random.randrange(99), random.randrange(99)) for _ in range(random.randint(5, 9))]
        steps = [f"Next we add {a} and {b}, which makes {a + b}." for a, b in pairs]
        last = ("That is right.", Rating.POSITIVE) if number % 2 else ("That is wrong.", Rating.NEGATIVE)
        made.append(
            Trajectory(f"Problem {number}", (*steps, last[0]), (*[Rating.POSITIVE] * len(steps), last[1]))
        )
    return made


def tokens(examples: list[Trajectory]) -> int:
    return sum(len(text) + 1 for example in examples for text in (example.problem, *example.steps))


def save_base(folder: Path, shape: dict[str, int]) -> None:
    tokenizer = new_tiny([], TrainingSettings()).tokenizer
    with quiet():
        LlamaModel(LlamaConfig(vocab_size=len(tokenizer), num_key_value_heads=3, **shape)).save_pretrained(
            folder
        )
        tokenizer.save_pretrained(folder)


def training_speed(base: Path, folder: Path, preset: Preset, precision: Precision, count: int) -> float:
    epochs = None if preset is Preset.QUICK else 1
    settings = TrainingSettings(base_model=str(base), preset=preset, precision=precision, epochs=epochs)
    examples, stopwatch = solutions(count), Stopwatch()
    train(examples, folder, settings, progress=stopwatch)
    return tokens(examples) / stopwatch.seconds


def scored(folder: Path, device: str, precision: Precision, count: int) -> tuple[float, list[float]]:
    """Tokens a second, and every step's score."""
    scorer, examples = Scorer(folder, device=device, precision=precision), solutions(count)
    pairs = [(example.problem, example.steps) for example in examples]
    scorer.score(pairs[:1])
    start = time.perf_counter()
    scores = [score for result in scorer.score(pairs) for score in result.step_scores]
    return tokens(examples) / (time.perf_counter() - start), scores


class InThisProcess(Executor):
    def submit(self, function: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future = Future[Any]()
        future.set_result(function(*arguments, **keywords))
        return future


def hide_the_gpu() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(CPU_THREADS)


def main() -> None:
    parser = argument_parser(__doc__)
    tiny = parser.parse_args().tiny
    if not tiny and not torch.cuda.is_available():
        parser.error("this machine has no GPU")
    on_cpu, on_gpu = (2, 4) if tiny else (12, 400)
    device, float32 = str(default_device()), Precision.FLOAT32
    torch.set_num_threads(CPU_THREADS)
    # Training takes the GPU if its process can see one.
    cpu = (
        ProcessPoolExecutor(len(Preset), multiprocessing.get_context("spawn"), hide_the_gpu)
        if torch.cuda.is_available()
        else InThisProcess()
    )
    with TemporaryDirectory() as name, cpu:
        folder, base = Path(name), Path(name, "base")
        save_base(base, TINY if tiny else SMOL)
        baselines = {p: cpu.submit(training_speed, base, folder / p, p, float32, on_cpu) for p in Preset}
        rows = []
        for precision in Precision:
            # The first run pays for starting CUDA's libraries.
            training_speed(base, folder / "warm-up", Preset.FULL, precision, on_cpu)
            for preset in Preset:
                model = folder / f"{preset}-{precision}"
                training = training_speed(base, model, preset, precision, on_gpu)
                reference = cpu.submit(scored, model, "cpu", float32, on_cpu)
                rows.append(
                    (preset, precision, training, *scored(model, device, precision, on_gpu), reference)
                )
        for preset, precision, training, scoring, scores, reference in rows:
            cpu_scoring, expected = reference.result()
            moved = max(abs(ours - theirs) for ours, theirs in zip(scores, expected, strict=False))
            print(
                f"{preset}, {precision} on {device}: trains on {training:,.0f} tokens a second "
                f"({training / baselines[preset].result():.0f} times the CPU), scores {scoring:,.0f} "
                f"({scoring / cpu_scoring:.0f} times). Scores from {min(scores):.2f} to {max(scores):.2f} "
                f"differ from the CPU's by up to {moved:.1g}."
            )


if __name__ == "__main__":
    main()
