"""`serve-model` against `Scorer`: `python -m benchmarks.serving [--solutions N] [--callers N]`.

Each caller sends one solution a request and waits for the answer. `Scorer` is given the whole list.
Both run on one thread, in turns. Processor time counts all that the server does, and is fair on
a busy machine. The clock also counts the callers, and any time in which the server sits idle.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import torch
import urllib3

from benchmarks import DATA, argument_parser
from rewardmodel import Scorer, TrainingSettings, read_labels, train
from rewardmodel.formats.reading import Reader
from rewardmodel.training.settings import CPU_BASE, TINY

TURN = 256

Pair = tuple[str, list[str]]


def compare(folder: Path, pool: list[Pair], callers: int, url: str, server: psutil.Process) -> None:
    scorer, connections = Scorer(folder), urllib3.PoolManager(maxsize=callers)

    def call(pair: Pair) -> list[float]:
        body = {"solutions": [{"problem": pair[0], "steps": pair[1]}]}
        return connections.request("POST", f"{url}/score", json=body).json()["results"][0]["step_scores"]

    def direct(pairs: list[Pair]) -> list[list[float]]:
        return [result.step_scores for result in scorer.score(pairs)]

    def served(pairs: list[Pair]) -> list[list[float]]:
        with ThreadPoolExecutor(callers) as threads:
            return list(threads.map(call, pairs))

    methods = {"Scorer": (direct, psutil.Process()), f"{callers} callers": (served, server)}
    clock: Counter[str] = Counter()
    processor: Counter[str] = Counter()
    scores: dict[str, list[float]] = {name: [] for name in methods}
    for first in range(0, len(pool), TURN):
        for name, (method, process) in methods.items():
            started, used = time.perf_counter(), sum(process.cpu_times()[:2])
            scores[name] += [score for steps in method(pool[first : first + TURN]) for score in steps]
            clock[name] += time.perf_counter() - started
            processor[name] += max(sum(process.cpu_times()[:2]) - used, 0.01)
    for name in methods:
        gap = max(abs(a - b) for a, b in zip(scores[name], scores["Scorer"], strict=True))
        print(
            f"{name}: {len(pool) / processor[name]:.1f} solutions a second of processor time, "
            f"{processor['Scorer'] / processor[name]:.0%} of Scorer's; by the clock, "
            f"{clock['Scorer'] / clock[name]:.0%}. Scores differ by up to {gap:.1g}."
        )


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--solutions", type=int, default=256, metavar="N")
    parser.add_argument("--callers", type=int, default=32, metavar="N")
    parser.add_argument("--base-model", default=CPU_BASE)
    options = parser.parse_args()
    torch.set_num_threads(1)
    entries = Reader(DATA / "samples/gsm8k_4_each.jsonl")
    pool = [(entry.problem, sample.steps or []) for entry in entries for sample in entry.samples]
    with TemporaryDirectory() as folder:
        settings = TrainingSettings(base_model=TINY if options.tiny else options.base_model, epochs=1)
        train(read_labels(DATA / "mr-gsm8k/first_errors.json")[::100], folder, settings)
        command = [
            sys.executable,
            "-m",
            "annotation.site.cli",
            "serve-model",
            folder,
            "--port",
            "0",
            "--json",
        ]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, env=environ | {"OMP_NUM_THREADS": "1"}
        ) as child:
            try:
                url = json.loads(child.stdout.readline())["url"]
                pool = pool[: 8 if options.tiny else options.solutions]
                compare(Path(folder), pool, options.callers, url, psutil.Process(child.pid))
            finally:
                child.terminate()


if __name__ == "__main__":
    main()
