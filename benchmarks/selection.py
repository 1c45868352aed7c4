"""Choosing 1,000 from a million scored solutions: `python -m benchmarks.selection`.

It times the whole `stepmark batch` command on SQLite, beside `stepmark batch` on a pool a hundredth the size.
"""

import json
import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import DATA, argument_parser
from benchmarks.commands import stepmark
from rewardmodel.formats.reading import Reader

PROBLEMS = 1000
# Importing a million rows would take minutes, so one sample of each problem is copied, with random scores.
COPY = """
WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {samples})
INSERT INTO annotation_solution ({columns}, grade)
SELECT {columns}, iif(random() % 2, 'wrong', 'correct') FROM annotation_solution CROSS JOIN copies;
INSERT INTO annotation_score (model_id, solution_id, score, product, step_scores)
SELECT 1, id, abs(random()) / 9.3e18, 0.5, '[0.9, 0.6, 0.9, 0.8]'
FROM annotation_solution WHERE id > {problems};
"""


def fill(home: Path, problems: int, samples: int) -> None:
    # Real steps, since `informative` reads their words.
    entries = Reader(DATA / "samples" / "gsm8k_4_each.jsonl")
    texts = (line for entry in entries for line in (entry.samples[0].completion or "").splitlines())
    rows = (
        {"problem": f"Problem {i}", "steps": list(islice(texts, 4)), "score": 0.5} for i in range(problems)
    )
    (home / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    stepmark(home, "import", home / "rows.jsonl")
    with closing(sqlite3.connect(home / "stepmark.sqlite3")) as database:
        names = [row[1] for row in database.execute("PRAGMA table_info(annotation_solution)")]
        columns = ", ".join(f'"{name}"' for name in names if name not in ("id", "grade"))
        database.executescript(COPY.format(samples=samples, columns=columns, problems=problems))


def main() -> None:
    tiny = argument_parser(__doc__).parse_args().tiny
    problems, sizes = (20, [3]) if tiny else (PROBLEMS, [10, 1000])
    for samples in sizes:
        with TemporaryDirectory() as folder:
            fill(Path(folder), problems, samples)
            for strategy in ("convincing-wrong", "informative", "uniform"):
                seconds, megabytes = stepmark(
                    Path(folder), "batch", "--size", problems, "--strategy", strategy
                )
                print(
                    f"{strategy} from {samples * problems:,}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True
                )


if __name__ == "__main__":
    main()
