"""From labels to the first picked batch, against the release: `python -m benchmarks.first_batch`.

Each imports a third of MR-GSM8K's labels and GPT-3's 4,000 GSM8K samples, and runs `train` and `batch` with
their defaults. Both fit the same model. The release scores the whole pool, so its picks are the exact ones.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import DATA, argument_parser, release
from benchmarks.commands import measured
from rewardmodel.formats.reading import read_labels

PICKS = "SELECT solution_id, score FROM annotation_task WHERE reason != 'validation'"
NOTE = "SELECT log FROM annotation_job WHERE kind = 'batch'"


class Run(NamedTuple):
    clock: float
    processor: float
    picks: dict[int, float]


def run(home: Path, files: list[Path], size: int, base: list[str]) -> Run:
    measured(home, "adduser", "admin", "--role", "admin")
    for file in files:
        measured(home, "import", file)
    training, picking = measured(home, "train", *base), measured(home, "batch", "--size", size)
    for title, (clock, processor, megabytes) in (("train", training), ("batch", picking)):
        print(f"  {title}: {clock:.0f} s ({processor:.0f} s of processor), {megabytes:.0f} MB", flush=True)
    with closing(sqlite3.connect(home / "stepmark.sqlite3")) as database:
        print(database.execute(NOTE).fetchone()[0])
        return Run(training[0] + picking[0], training[1] + picking[1], dict(database.execute(PICKS)))


def main() -> None:
    tiny = argument_parser(__doc__).parse_args().tiny
    labels = read_labels(DATA / "mr-gsm8k/first_errors.json")[:: 100 if tiny else 3]
    rows = ({"problem": one.problem, "steps": one.steps, "ratings": one.ratings} for one in labels)
    samples = (DATA / "samples/gsm8k_4_each.jsonl").read_text().splitlines(keepends=True)
    base = ["--base-model", "tiny", "--epochs", "1"] if tiny else []
    with release.trees() as trees, TemporaryDirectory() as folder:
        files = [Path(folder, "labels.jsonl"), Path(folder, "samples.jsonl")]
        files[0].write_text("".join(json.dumps(row) + "\n" for row in rows))
        files[1].write_text("".join(samples[: 20 if tiny else None]))
        runs = {}
        for side, tree in reversed(trees.items()):
            print(side, flush=True)
            with release.running(tree):
                runs[side] = run(Path(folder, side), files, 2 if tiny else 100, base)
    old, new = runs["release"], runs["today"]
    print(f"Of its time: {new.clock / old.clock:.2f}; by processor {new.processor / old.processor:.2f}")
    print(
        f"{len(old.picks.keys() & new.picks.keys())} of {len(old.picks)} picks are the same. "
        f"Their mean score is {fmean(new.picks.values()):.4f}, against {fmean(old.picks.values()):.4f}."
    )


if __name__ == "__main__":
    main()
