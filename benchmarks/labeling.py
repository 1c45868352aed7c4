"""Beside Label Studio, over HTTP: `python -m benchmarks.labeling PEER`.

PEER is a virtual environment with label-studio and gunicorn. With DATABASE_URL both use that PostgreSQL.
The tasks are GPT-3's GSM8K samples, numbered so that no two are alike. They bring their published grades.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import DATA
from benchmarks.sites import LabelStudio, Stepmark, new_database

LABELERS, TURNS, CYCLES_A_TURN, SECONDS_A_TURN, MOST_CYCLES = 8, 10, 15, 4, 400


def tasks(count: int) -> list[dict[str, Any]]:
    samples = map(json.loads, (DATA / "samples/gsm8k_4_each.jsonl").read_text().splitlines())
    usable = [
        sample for sample in samples if len(list(filter(str.strip, sample["completion"].splitlines()))) > 1
    ]
    return [
        {
            "problem": f"{sample['problem']} ({number})",
            "answer": sample["answer"],
            "steps": list(filter(str.strip, sample["completion"].splitlines())),
            "correct": sample["published_correct"],
        }
        for number, sample in zip(range(count), cycle(usable))
    ]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def crowd(site: Stepmark | LabelStudio, tokens: list[str], done: list[Any], errors: list[str]) -> None:
    deadline = time.perf_counter() + SECONDS_A_TURN

    def label(token: str) -> None:
        for _ in range(MOST_CYCLES):
            if time.perf_counter() > deadline:
                return
            try:
                done.append(site.cycle(token))
            except OSError as error:
                errors.append(str(error))

    with ThreadPoolExecutor(len(tokens)) as threads:
        list(threads.map(label, tokens))


def compare(sites: list[Stepmark | LabelStudio], count: int) -> None:
    def report(title: str, figures: list[float], more_is_better: bool = False) -> None:
        ratio = (figures[1] / figures[0]) ** (-1 if more_is_better else 1)
        print(f"{title}: {figures[0]:.1f} against {figures[1]:.1f}, {ratio:.1f} times", flush=True)

    rows = tasks(count)
    people = [site.labelers(LABELERS) for site in sites]
    loading = [seconds(partial(site.load, rows)) for site in sites]
    report("Import, in seconds", loading)
    opening = [seconds(partial(site.open_tasks, count)) for site in sites]
    report("With a batch of them all", [a + b for a, b in zip(loading, opening, strict=True)])

    # In turns, so that a change in the machine's speed falls on both.
    alone: list[list[float]] = [[], []]
    for _ in range(TURNS):
        for site, tokens, times in zip(sites, people, alone, strict=True):
            times += [seconds(partial(site.cycle, tokens[0])) for _ in range(CYCLES_A_TURN)]
    report("One labeler's median cycle, in ms", [1000 * statistics.median(times) for times in alone])

    done: list[list[Any]] = [[], []]
    errors: list[list[str]] = [[], []]
    spent = [0.0, 0.0]
    for _ in range(TURNS):
        for i, site in enumerate(sites):
            spent[i] += seconds(partial(crowd, site, people[i], done[i], errors[i]))
    report(f"Cycles a second with {LABELERS}", [len(d) / s for d, s in zip(done, spent, strict=True)], True)
    for site, labelled, failed in zip(sites, done, errors, strict=True):
        twice = len(labelled) - len(set(labelled))
        print(
            f"  {site.name}: {len(labelled):,} cycles, {twice} on a task again, {len(failed)} errors",
            *failed[:1],
        )

    sizes: list[int] = []
    report("Export, in seconds", [seconds(lambda site=site: sizes.append(site.export())) for site in sites])
    print(f"  {sizes[0] / 10**6:.0f} MB and {sizes[1] / 10**6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, metavar="PEER")
    parser.add_argument("--tasks", type=int, default=40_000)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        both = [
            Stepmark(folder / "ours", stack.enter_context(new_database())),
            LabelStudio(folder / "theirs", stack.enter_context(new_database()), options.peer.resolve()),
        ]
        for one in both:
            stack.enter_context(one.serving())
        compare(both, options.tasks)
