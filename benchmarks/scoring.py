"""Scoring against padded batches in plain transformers: `python -m benchmarks.scoring [--solutions N]`.

Both run one model on one thread, in turns, so that a busy machine slows them alike. With `--memory`, the peak
memory of `stepmark score` on a pool and on ten times that pool.
"""

import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import AutoModelForTokenClassification, AutoTokenizer

from benchmarks import DATA, argument_parser
from benchmarks.commands import stepmark
from rewardmodel.formats.reading import Reader, read_labels
from rewardmodel.network.scoring import Scorer
from rewardmodel.network.training import train
from rewardmodel.training.settings import CPU_BASE, TrainingSettings

POOL = DATA / "samples/gsm8k_4_each.jsonl"
BATCH, TURN = 16, 64
PLAIN = "Padded batches, float32"

Pool = Sequence[tuple[str, list[str]]]


@torch.inference_mode()
def padded(model: Any, tokenizer: Any, pool: Pool) -> list[list[float]]:
    """The baseline: step scores from padded batches in plain transformers, as the model card shows."""
    newline, scores = tokenizer.encode("\n", add_special_tokens=False), []
    for start in range(0, len(pool), BATCH):
        rows, ends = [], []
        for problem, steps in pool[start : start + BATCH]:
            rows.append(tokenizer.encode(problem) + newline)
            ends.append([])
            for step in steps:
                rows[-1] += tokenizer.encode(step, add_special_tokens=False) + newline
                ends[-1].append(len(rows[-1]) - 1)
        inputs = tokenizer.pad({"input_ids": rows}, padding_side="right", return_tensors="pt")
        not_negative = 1 - model(**inputs).logits.softmax(-1)[..., 0]
        scores += [row[places].tolist() for row, places in zip(not_negative, ends, strict=True)]
    return scores


def packed(scorer: Scorer, pool: Pool) -> list[list[float]]:
    return [result.step_scores for result in scorer.score(pool)]


def speed(folder: Path, solutions: int, precisions: Sequence[str], layers: int = 30) -> None:
    labels = read_labels(DATA / "mr-gsm8k/first_errors.json")[::100]
    train(labels, folder, TrainingSettings(base_model=CPU_BASE, preset="quick", layers=layers))
    pool = [(entry.problem, sample.steps or []) for entry in Reader(POOL) for sample in entry.samples]
    plain = AutoModelForTokenClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    methods = {PLAIN: partial(padded, *plain)}
    methods |= {f"Stepmark, {name}": partial(packed, Scorer(folder, precision=name)) for name in precisions}
    seconds: Counter[str] = Counter()
    scores: dict[str, list[float]] = {name: [] for name in methods}
    for first in range(0, solutions, TURN):
        for name, method in methods.items():
            start = time.process_time()
            scores[name] += [score for steps in method(pool[first:solutions][:TURN]) for score in steps]
            seconds[name] += time.process_time() - start
    for name in methods:
        gap = max(abs(a - b) for a, b in zip(scores[name], scores[PLAIN], strict=True))
        ratio = seconds[PLAIN] / seconds[name]
        print(f"{name}: {seconds[name]:.0f} s, {ratio:.2f} times as fast; scores differ by up to {gap:.1g}")


def memory(folder: Path, solutions: int = 2000, multiples: Sequence[int] = (1, 10)) -> None:
    labels = read_labels(DATA / "mr-gsm8k/first_errors.json")[::10]
    train(labels, folder / "model", TrainingSettings(base_model="tiny", epochs=1))
    rows = [json.loads(line) for line in POOL.read_text().splitlines()[:solutions]]
    for copies in multiples:
        pool = (row | {"problem": f"{i}. {row['problem']}"} for i in range(copies) for row in rows)
        (folder / "pool.jsonl").write_text("".join(json.dumps(row) + "\n" for row in pool))
        stepmark(folder / str(copies), "import", folder / "pool.jsonl")
        _, megabytes = stepmark(folder / str(copies), "score", "--model", folder / "model")
        print(f"{copies * len(rows):,} solutions: {megabytes:.0f} MB", flush=True)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--solutions", type=int, default=192, metavar="N")
    parser.add_argument("--precisions", nargs="+", default=["float32", "bf16"])
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        if options.tiny:
            speed(Path(folder, "speed"), 2, options.precisions, layers=1)
            memory(Path(folder), 8, multiples=[1])
        elif options.memory:
            memory(Path(folder))
        else:
            speed(Path(folder), options.solutions, options.precisions)


if __name__ == "__main__":
    main()
