"""Beside Label Studio, over HTTP: `python -m benchmarks.labeling PEER`.

PEER is a virtual environment with label-studio and gunicorn. With DATABASE_URL both use that PostgreSQL.
The tasks are GPT-3's GSM8K samples, numbered so that no two are alike. They bring their published grades.
With `--tiny` and no PEER, a second Stepmark stands in for Label Studio.
"""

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
from typing import Any, NamedTuple

from benchmarks import DATA, argument_parser
from benchmarks.sites import LabelStudio, Stepmark, new_database

SECONDS_A_TURN = 4


class Size(NamedTuple):
    tasks: int = 40_000
    labelers: int = 8
    turns: int = 10
    cycles_alone: int = 15
    max_cycles_together: int = 400


TINY = Size(tasks=20, labelers=2, turns=1, cycles_alone=2, max_cycles_together=2)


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


def crowd(
    site: Stepmark | LabelStudio, tokens: list[str], cycles: int, done: list[Any], errors: list[str]
) -> None:
    """All label at once, for one turn or until each has done `cycles`."""
    deadline = time.perf_counter() + SECONDS_A_TURN

    def label(token: str) -> None:
        for _ in range(cycles):
            if time.perf_counter() > deadline:
                return
            try:
                done.append(site.cycle(token))
            except OSError as error:
                errors.append(str(error))

    with ThreadPoolExecutor(len(tokens)) as threads:
        list(threads.map(label, tokens))


def compare(sites: list[Stepmark | LabelStudio], size: Size) -> None:
    def report(title: str, figures: list[float], more_is_better: bool = False) -> None:
        ratio = (figures[1] / figures[0]) ** (-1 if more_is_better else 1)
        print(f"{title}: {figures[0]:.1f} against {figures[1]:.1f}, {ratio:.1f} times", flush=True)

    rows = tasks(size.tasks)
    people = [site.labelers(size.labelers) for site in sites]
    loading = [seconds(partial(site.load, rows)) for site in sites]
    report("Import, in seconds", loading)
    opening = [seconds(partial(site.open_tasks, size.tasks)) for site in sites]
    report("With a batch of them all", [a + b for a, b in zip(loading, opening, strict=True)])

    # In turns, so that a change in the machine's speed falls on both.
    alone: list[list[float]] = [[], []]
    for _ in range(size.turns):
        for site, tokens, times in zip(sites, people, alone, strict=True):
            times += [seconds(partial(site.cycle, tokens[0])) for _ in range(size.cycles_alone)]
    report("One labeler's median cycle, in ms", [1000 * statistics.median(times) for times in alone])

    done: list[list[Any]] = [[], []]
    errors: list[list[str]] = [[], []]
    spent = [0.0, 0.0]
    for _ in range(size.turns):
        for i, site in enumerate(sites):
            spent[i] += seconds(partial(crowd, site, people[i], size.max_cycles_together, done[i], errors[i]))
    report(
        f"Cycles a second with {size.labelers}", [len(d) / s for d, s in zip(done, spent, strict=True)], True
    )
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
    parser = argument_parser(__doc__)
    parser.add_argument("peer", type=Path, nargs="?", metavar="PEER")
    parser.add_argument("--tasks", type=int, default=Size().tasks)
    options = parser.parse_args()
    if not (options.peer or options.tiny):
        parser.error("give PEER, or --tiny")
    peer = partial(LabelStudio, environment=options.peer.resolve()) if options.peer else Stepmark
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        both = [
            Stepmark(folder / "ours", stack.enter_context(new_database())),
            peer(folder / "theirs", stack.enter_context(new_database())),
        ]
        for one in both:
            stack.enter_context(one.serving())
        compare(both, TINY if options.tiny else Size(options.tasks))
