"""200 labelers while a model trains, against the release: `python -m benchmarks.team`.

It is meant for PostgreSQL, which DATABASE_URL names.
"""

import json
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks import argument_parser, release
from benchmarks.labeling import tasks
from benchmarks.sites import RATINGS, Stepmark, new_database

STEPS = 10
CSRF = "a" * 32


class Size(NamedTuple):
    open_tasks: int = 4000
    labelled: int = 2000
    team: int = 200
    seconds_between_labels: float = 10
    rounds: int = 5


TINY = Size(open_tasks=20, labelled=4, team=2, seconds_between_labels=0.2, rounds=2)


def at_the_page(site: Stepmark, session: str) -> Callable[[], None]:
    """A function that labels one task as the page does: save a draft, submit, and receive the next task."""
    headers = {"Cookie": f"sessionid={session}; csrftoken={CSRF}", "X-CSRFToken": CSRF, "HX-Request": "true"}
    headers["Content-Type"] = "application/x-www-form-urlencoded"
    form = urlencode({"answer": json.dumps({"steps": [{"ratings": [rating]} for rating in RATINGS]})})
    page = site.send("GET", "/projects/p/label/", **headers)[1]

    def submit() -> None:
        nonlocal page
        lease = re.findall(r"/leases/[\w-]+/(?=submit/)", page.decode())[0]
        saved = site.send("POST", f"{lease}draft/", form, **headers)[0]
        status, content = site.send("POST", f"{lease}submit/", form, **headers)
        if (saved, status) != (204, 200):
            raise OSError(f"status {saved} and {status}")
        page = content

    return submit


def team(title: str, cycles: list[Callable[[], object]], size: Size) -> float:
    """Run each labeler's cycle on a schedule, and return the p95 of the times from when it was due."""
    interval = size.seconds_between_labels
    start, random, times, errors = time.perf_counter() + 1, Random(0), [], []

    def label(once: Callable[[], object], offset: float) -> None:
        for turn in range(size.rounds):
            time.sleep(max(0, (due := start + offset + interval * turn) - time.perf_counter()))
            try:
                once()
            except OSError as error:
                errors.append(error)
            times.append(1000 * (time.perf_counter() - due))

    with ThreadPoolExecutor(len(cycles)) as threads:
        list(threads.map(label, cycles, [random.uniform(0, interval) for _ in cycles]))
    p95 = statistics.quantiles(times, n=20)[-1]
    figures = f"median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms"
    print(f"{size.team} labelers {title}: {len(times):,} cycles, {figures}, {len(errors)} errors", flush=True)
    return p95


def team_during_training(site: Stepmark, size: Size) -> float:
    rows = [row | {"steps": (row["steps"] * STEPS)[:STEPS]} for row in tasks(size.labelled + size.open_tasks)]
    site.load([row | {"ratings": RATINGS} for row in rows[: size.labelled]] + rows[size.labelled :])
    site.open_tasks(size.open_tasks)
    people = site.people(size.team)
    with site.worker("models"):
        job = site.call("POST", f"{site.api}models/", site.token, {"base_model": "tiny", "epochs": 1000})[
            "job"
        ]
        follow = partial(site.call, "GET", f"{site.api}jobs/{job}/", site.token)
        while not (state := follow())["stage"].startswith("Training"):
            assert state["state"] in ("queued", "running"), state
            time.sleep(1)
        p95 = team("at the page", [at_the_page(site, session) for _, session in people], size)
        print("Meanwhile: {state}, {stage}, {done:,} of {total:,}".format_map(follow()))
    return p95


def main() -> None:
    tiny = argument_parser(__doc__).parse_args().tiny
    figures = {}
    with release.trees() as trees, TemporaryDirectory() as folder:
        for side in ["today"] if tiny else trees:
            print(side, flush=True)
            with release.running(trees[side]), new_database() as database:
                site = Stepmark(Path(folder, side), database)
                with site.serving():
                    figures[side] = team_during_training(site, TINY if tiny else Size())
    if not tiny:
        print(f"Of the release's p95: {figures['today'] / figures['release']:.2f}")


if __name__ == "__main__":
    main()
