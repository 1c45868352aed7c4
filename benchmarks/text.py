"""Measures splitting, arithmetic and typesetting on the public data: `python -m benchmarks.text [DATA]`."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from annotation.typesetting import typeset
from benchmarks import DATA, argument_parser
from rewardmodel.core.records import first_error
from rewardmodel.labelers import arithmetic
from rewardmodel.text.spans import mask_spans
from rewardmodel.text.steps import Splitter

SAMPLES = ("gsm8k_4_each", "math500_scored", "math500_48_each")


def read(path: Path, limit: int | None) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        rows = [json.loads(line) for line in file] if path.suffix == ".jsonl" else json.load(file)
    return rows[:limit]


def completions(row: dict[str, Any]) -> list[str]:
    return row.get("completions") or [row.get("completion") or "\n\n".join(row["steps"])]


def seconds(work: Callable[[str], object], *texts: str) -> float:
    start = time.perf_counter()
    for text in texts:
        work(text)
    return time.perf_counter() - start


def report_samples(name: str, rows: list[dict[str, Any]]) -> None:
    texts = [text for row in rows for text in completions(row)]
    median = statistics.median(len(Splitter().split(text).steps) for text in texts)
    print(f"{name}: {len(texts)} solutions, median {median:g} steps")


def report_typesetting(data: Path, limit: int | None) -> None:
    texts = [row[key] for row in read(data / "math/math500.jsonl", limit) for key in ("problem", "solution")]
    rows = [row for path in sorted(data.glob("processbench/*.json")) for row in read(path, limit)]
    texts += [text for row in rows for text in (row["problem"], *row["steps"])]
    html = "".join(map(typeset, texts))
    done, failed = html.count("<math"), html.count('<code class="formula-source">')
    print(f"formulas typeset: {done} of {done + failed}, {done / (done + failed):.2%}")
    steps = [step for row in rows for step in row["steps"]]
    traces = [steps[first : first + 200] for first in range(0, len(steps) - 200, 1000)]
    times = [seconds(typeset, *trace) for trace in traces]
    print(f"200 ProcessBench steps: median {statistics.median(times) * 1000:.0f} ms")


def report_arithmetic(path: Path, limit: int | None) -> None:
    rows = read(path, limit)
    found = [(first_error(arithmetic.ratings(row["steps"])), row["label"]) for row in rows]
    reported = [(found_at, published) for found_at, published in found if found_at is not None]
    sound = sum(0 <= published <= found_at for found_at, published in reported)
    exact = sum(published == found_at for found_at, published in reported)
    flawed = sum(published >= 0 for _, published in found)
    print(
        f"{path.parent.name}: {len(reported)} errors reported, {sound} at or after the published one", end=""
    )
    print(f" and {exact} at it, of {flawed} flawed solutions")


def report_adversarial_input(size: int) -> None:
    for unit in ("$", "$1 ", "{", r"\boxed{", r"\[", r"\begin{a}", "`", "<<"):
        small, large = (seconds(mask_spans, unit * (n // len(unit))) for n in (size, 10 * size))
        print(f"spans in {size:,} characters of {unit!r}: {small:.2f} s; in ten times that {large:.2f} s")
    longest = min(size, arithmetic.LONGEST_STEP - 10)
    for unit in ("1", "1.", "1+1=", "<<1+1=2>> "):
        steps = ("so 1+1=" + unit * (n // len(unit)) for n in (longest // 4, longest))
        small, large = (seconds(arithmetic.is_wrong, step) for step in steps)
        print(f"arithmetic in {longest:,} characters of {unit!r}: {large:.3f} s; in a quarter {small:.3f} s")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=DATA, help="the folder of the public data")
    options = parser.parse_args()
    data, limit = options.data, 40 if options.tiny else None
    if not (data / "samples").is_dir():
        parser.error(f"{data} does not hold the public data. Give its folder as the argument.")
    for name in SAMPLES:
        report_samples(name, read(data / f"samples/{name}.jsonl", 2 if options.tiny else None))
    for name in ("mr-gsm8k/first_errors.json", "processbench/gsm8k.json"):
        report_arithmetic(data / name, limit)
    report_typesetting(data, limit)
    report_adversarial_input(10**3 if options.tiny else 10**5)


if __name__ == "__main__":
    main()
