"""An epoch against TRL 1.13.0: `python -m benchmarks.training PEER_PYTHON [--every N]`.

Both train every weight of one model, in float32 on one thread, on the same rated steps. Time is processor
time, from the texts to the last update, without loading or saving the model.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import DATA
from rewardmodel.core.progress import Progress
from rewardmodel.core.records import Trajectory
from rewardmodel.formats import trl
from rewardmodel.formats.reading import read_labels
from rewardmodel.network.training import train
from rewardmodel.training.settings import TrainingSettings

FILES = {"phase1": "prm800k/phase1.jsonl", "mr-gsm8k": "mr-gsm8k/first_errors.json"}
SAMPLINGS = {"TRL": "random", "TRL with length grouping": "group_by_length"}


class Stopwatch(Progress):
    def __init__(self) -> None:
        self.began: dict[str, float] = {}

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.began.setdefault(stage, time.process_time())


def ours(base: str, labels: Sequence[Trajectory], folder: Path) -> float:
    watch = Stopwatch()
    settings = TrainingSettings(base_model=base, preset="full", epochs=1, precision="float32")
    train(labels, folder, settings, progress=watch)
    return watch.began["Saving the model"] - watch.began["Reading the labels"]


def theirs(python: str, base: str, rows: Path, sampling: str) -> float:
    command = [python, "-P", str(Path(__file__).with_name("trl_epoch.py")), base, str(rows), sampling]
    done = subprocess.run(command, env={**os.environ, "OMP_NUM_THREADS": "1"}, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(json.loads(done.stdout.splitlines()[-1])["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter of a virtual environment with trl==1.13.0")
    parser.add_argument("--base", default="EleutherAI/pythia-70m")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every N-th record")
    parser.add_argument("--files", nargs="+", choices=FILES, default=list(FILES))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for name in options.files:
        labels = read_labels(DATA / FILES[name])[:: options.every]
        lines = [line for trajectory in labels for line in trl.write(trajectory)]
        with TemporaryDirectory() as folder:
            rows = Path(folder) / "rows.jsonl"
            rows.write_text("".join(lines))
            seconds = ours(options.base, labels, Path(folder))
            print(
                f"{name}: {len(labels):,} records, {len(lines):,} rows. Stepmark {seconds:.0f} s", flush=True
            )
            for peer, sampling in SAMPLINGS.items():
                taken = theirs(options.python, options.base, rows, sampling)
                print(f"  {peer} {taken:.0f} s, {taken / seconds:.2f} times as long", flush=True)


if __name__ == "__main__":
    main()
