"""An epoch against TRL 1.13.0: `python -m benchmarks.training [PEER_PYTHON] [--every N]`.

Both fine-tune all parameters of one model on the same rated steps: on a GPU in bf16 by the clock, or else on
one thread in float32 by processor time. That is from the texts to the last update, without loading or saving.
"""

import gc
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import DATA, argument_parser
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Rating, Trajectory
from rewardmodel.formats import trl
from rewardmodel.formats.reading import read_labels
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings

FILES = {"phase1": "prm800k/phase1.jsonl", "mr-gsm8k": "mr-gsm8k/first_errors.json"}
ON_GPU = torch.cuda.is_available()
SAMPLINGS = {"TRL": "random", "TRL with length grouping": "group_by_length"}


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.began: dict[str, float] = {}

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.began.setdefault(stage, time.perf_counter() if ON_GPU else time.process_time())


def stepmark_seconds(base: str, labels: Sequence[Trajectory], folder: Path) -> float:
    watch = Stopwatch()
    settings = TrainingSettings(base_model=base, preset="full", epochs=1, gradient_checkpointing=False)
    train(labels, folder, settings, progress=watch)
    # TRL runs next, in another process, and needs the GPU's memory.
    gc.collect()
    torch.cuda.empty_cache()
    return watch.began["Saving the model"] - watch.began["Reading the labels"]


def trl_seconds(python: str, base: str, rows: Path, sampling: str) -> float:
    command = [python, "-P", str(Path(__file__).with_name("trl_epoch.py")), base, str(rows), sampling]
    # On a GPU transformers would fetch kernels from the Hub, which Stepmark does only where they are allowed.
    environment = {"USE_HUB_KERNELS": "NO", **os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(json.loads(done.stdout.splitlines()[-1])["seconds"])


def shortened(trajectory: Trajectory) -> Trajectory:
    """A trajectory cut down to its first step, with at most one alternative to it."""
    alternatives = tuple(other for other in trajectory.alternatives if other.position == 0)
    return Trajectory(trajectory.problem, trajectory.steps[:1], trajectory.ratings[:1], alternatives[:1])


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "python", nargs="?", default=sys.executable, help="an interpreter with trl==1.13.0; default, this one"
    )
    parser.add_argument("--base", default="EleutherAI/pythia-70m")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every N-th record")
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.files[:1] if options.tiny else options.files:
        labels = read_labels(DATA / FILES[name])[:: options.every]
        if options.tiny:
            labels = [shortened(trajectory) for trajectory in labels[:2]]
        lines = [line for trajectory in labels for line in trl.write(trajectory, Rating.NEUTRAL)]
        with TemporaryDirectory() as folder:
            rows = Path(folder) / "rows.jsonl"
            rows.write_text("".join(lines))
            seconds = stepmark_seconds(options.base, labels, Path(folder))
            print(
                f"{name}: {len(labels):,} records, {len(lines):,} rows. Stepmark {seconds:.1f} s", flush=True
            )
            for peer, sampling in SAMPLINGS.items():
                taken = trl_seconds(options.python, options.base, rows, sampling)
                print(f"  {peer} {taken:.1f} s, {taken / seconds:.2f} times as long", flush=True)


if __name__ == "__main__":
    main()
