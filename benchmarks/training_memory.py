"""The peak memory of training, by preset: `python -m benchmarks.training_memory [--base-model NAME]`.

Each preset makes two updates, in a process of its own, on solutions of nearly the default token limit.
"""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from tempfile import TemporaryDirectory

from benchmarks import argument_parser
from rewardmodel import Rating, TrainingSettings, Trajectory
from rewardmodel.training.settings import CPU_BASE, TINY, Preset

# About 20 tokens, for a tokenizer that keeps digits apart.
STEP = "So the total is 12 + 345 = 357."
STEPS = 96


def peak(settings: TrainingSettings, steps: int) -> str:
    import torch

    from rewardmodel import train

    labels = [Trajectory(problem, (STEP,) * steps, (Rating.POSITIVE,) * steps) for problem in "abcd"]
    with TemporaryDirectory() as folder:
        used = train(labels, folder, settings).settings
    said = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB of main memory"
    if torch.cuda.is_available():
        said += f", and {torch.cuda.max_memory_reserved() / 1e9:.1f} GB on the GPU"
    checkpointed = ", with gradient checkpointing" if used.gradient_checkpointing else ""
    return f"{used.preset} in {used.precision}{checkpointed}: {said}"


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--base-model", default=CPU_BASE)
    parser.add_argument("--presets", nargs="+", default=list(Preset))
    parser.add_argument("--gradient-checkpointing", action="store_true", default=None)
    options = parser.parse_args()
    for preset in [Preset.FULL] if options.tiny else options.presets:
        settings = TrainingSettings(
            base_model=TINY if options.tiny else options.base_model,
            preset=preset,
            epochs=1,
            gradient_checkpointing=options.gradient_checkpointing,
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(peak, settings, 2 if options.tiny else STEPS).result(), flush=True)


if __name__ == "__main__":
    main()
