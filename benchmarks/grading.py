"""Grades public samples on one core, side by side with the release: `python -m benchmarks.grading`."""

import json
import os
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import DATA, argument_parser, release

SAMPLES = ("gsm8k_4_each", "math500_scored", "math500_48_each")
# Run in a fresh process inside either tree. The time is that of the process and its workers.
SCRIPT = """
import json, sys, psutil
try:
    from rewardmodel.text.answers import final_answer
except ImportError:
    from rewardmodel.answers import final_answer
from rewardmodel.grading import Grader

def seconds():
    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:4]) for process in processes)

solutions, warm = json.load(sys.stdin)
with Grader() as grader:
    if warm:
        grader.grade([("|x| + |x|", "2|x|")])
    start = seconds()
    pairs = [(final_answer(text), reference) for text, reference in solutions]
    grades = [grade for at in range(0, len(pairs), 500) for grade in grader.grade(pairs[at : at + 500])]
    print(json.dumps({"seconds": seconds() - start, "pairs": pairs, "grades": grades}))
"""


def grade(tree: Path, solutions: list[tuple[str, str]], warm: bool) -> dict[str, Any]:
    output = subprocess.check_output(
        [sys.executable, "-c", SCRIPT],
        input=json.dumps([solutions, warm]).encode(),
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(tree)},
    )
    return json.loads(output)


def report_grades(rows: list[dict[str, Any]], run: dict[str, Any], listed: bool) -> None:
    unanswered = sum(given is None for given, _ in run["pairs"])
    print(f"{dict(Counter(run['grades']))}, {unanswered} without an answer")
    if "published_correct" in rows[0]:
        differing = [
            (given, pair)
            for given, pair, row in zip(run["grades"], run["pairs"], rows, strict=True)
            if (given == "correct") != row["published_correct"]
        ]
        print(f"    agreement with published_correct: {1 - len(differing) / len(rows):.2%}")
        for given, (answer, reference) in differing if listed else ():
            print(f"      {given}: {answer} against {reference}")


def report(rows: list[dict[str, Any]], trees: dict[str, Path], repeats: int, starts: list[bool]) -> None:
    solutions = [
        (text, row["answer"])
        for row in rows
        for text in row.get("completions") or [row.get("completion") or "\n\n".join(row["steps"])]
    ]
    for warm in starts:
        runs = [[grade(tree, solutions, warm) for tree in trees.values()] for _ in range(repeats)]
        # Processor time is counted in hundredths of a second.
        old, new = (
            max(statistics.median(run["seconds"] for run in side), 0.01) for side in zip(*runs, strict=True)
        )
        print(
            f"  {'sympy loaded' if warm else 'cold start'}: {len(solutions) / new:,.0f} a second, "
            f"against the release's {len(solutions) / old:,.0f}: {old / new:.1f} times"
        )
    for name, run in zip(trees, runs[0], strict=True):
        print(f"  {name}: ", end="")
        report_grades(rows, run, listed=name == "today")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DATA, help="the folder of the public data")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each; the median counts")
    options = parser.parse_args()
    if not (options.data / "samples").is_dir():
        parser.error(f"{options.data} does not hold the public data. Give its folder as the argument.")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with release.trees() as trees:
        for name in SAMPLES[:1] if options.tiny else SAMPLES:
            lines = (options.data / f"samples/{name}.jsonl").read_text(encoding="utf-8").split("\n")
            rows = [json.loads(line) for line in lines[: 20 if options.tiny else None] if line]
            print(name)
            report(rows, trees, *((1, [False]) if options.tiny else (options.repeats, [False, True])))


if __name__ == "__main__":
    main()
