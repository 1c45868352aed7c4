"""The labeler's cycle in a large project, and in a large team: `python -m benchmarks.load`.

The history is simulated: 50 labelers' leases, slots and labels of ten ratings each, written straight into
the tables. The team is measured only with DATABASE_URL.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks import argument_parser
from benchmarks.labeling import seconds, tasks
from benchmarks.sites import RATINGS, Stepmark, new_database

STEPS = 10
CSRF = "a" * 32


class Size(NamedTuple):
    labelled: tuple[int, int] = (10_000, 100_000)
    open_tasks: int = 4000
    past_labelers: int = 50
    cycles: int = 300
    team: int = 200
    seconds_between_labels: float = 10
    rounds: int = 6


TINY = Size((4, 40), open_tasks=30, past_labelers=2, cycles=4, team=2, seconds_between_labels=0.2, rounds=2)


def fill_every_slot() -> None:
    """Give every task a simulated label. This runs in `stepmark shell`, where Django is set up."""
    from django.db import connection, transaction

    from annotation.domain.corpus import annotations
    from annotation.models import Lease, Membership, Slot, bulk
    from annotation.models.chunks import in_chunks
    from rewardmodel.core.records import Rating
    from rewardmodel.labels.labels import label_from_ratings

    members = cycle(Membership.objects.filter(role="labeler"))
    for slots in in_chunks(Slot.objects.select_related("task__solution")):
        leases, labels = [], []
        for slot, member in zip(slots, members, strict=False):
            slot.state, slot.holder = Slot.State.FILLED, member
            leases.append(
                Lease(member=member, task=slot.task, slot=slot, state="submitted", instructions_version=0)
            )
            label, mode = label_from_ratings(slot.task.solution.steps, [Rating.POSITIVE] * STEPS)
            links = {"solution": slot.task.solution, "member": member, "lease": leases[-1], "slot": slot}
            labels.append(
                annotations.build(label, project_id=slot.project_id, mode=mode, source="simulated", **links)
            )
        with transaction.atomic():
            Lease.objects.bulk_create(leases)
            bulk.update(slots, "state", "holder")
            bulk.insert(labels)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")


def with_history(site: Stepmark, solutions: int, size: Size) -> list[str]:
    """Fill the site with labelled solutions and an open batch, and return the labelers' API tokens."""
    rows = tasks(solutions + size.open_tasks)
    site.load([row | {"steps": (row["steps"] * STEPS)[:STEPS]} for row in rows])
    tokens = site.labelers(size.past_labelers)
    site.open_tasks(solutions)
    site.python("from benchmarks.load import fill_every_slot; fill_every_slot()")
    site.open_tasks(size.open_tasks)
    return tokens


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


def team(title: str, cycles: list[Callable[[], object]], size: Size) -> None:
    """Run each labeler's cycle on a schedule with a random offset, and time it from when it was due."""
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
    figures = f"median {statistics.median(times):.0f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.0f} ms"
    print(f"{size.team} labelers {title}: {len(times):,} cycles, {figures}, {len(errors)} errors", flush=True)


def team_during_training(site: Stepmark, size: Size) -> None:
    people = site.people(size.team)
    worker = [
        "celery",
        "--app",
        "annotation.site.celery",
        "worker",
        "--queues",
        "models",
        "--pool",
        "threads",
    ]
    with site.running(sys.executable, "-m", *worker):
        job = site.call("POST", f"{site.api}models/", site.token, {"base_model": "tiny", "epochs": 1000})[
            "job"
        ]
        follow = partial(site.call, "GET", f"{site.api}jobs/{job}/", site.token)
        while not (state := follow())["stage"].startswith("Training"):
            assert state["state"] in ("queued", "running"), state
            time.sleep(1)
        team("over the API", [partial(site.cycle, token) for token, _ in people], size)
        team("at the page", [at_the_page(site, session) for _, session in people], size)
        print("Meanwhile: {state}, {stage}, {done:,} of {total:,}".format_map(follow()))


def main() -> None:
    size = TINY if argument_parser(__doc__).parse_args().tiny else Size()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        sites, people = [], []
        for labelled in size.labelled:
            sites.append(Stepmark(folder / str(labelled), stack.enter_context(new_database())))
            stack.enter_context(sites[-1].serving())
            people.append(with_history(sites[-1], labelled, size))
        turns = [
            [
                seconds(partial(site.cycle, tokens[turn % len(tokens)]))
                for site, tokens in zip(sites, people, strict=True)
            ]
            for turn in range(size.cycles)
        ]
        small, large = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
        print(
            f"The cycle: {small:.1f} ms; at ten times the ratings {large:.1f} ms: {large / small:.2f} times"
        )
        if os.environ.get("DATABASE_URL"):
            team_during_training(sites[0], size)


if __name__ == "__main__":
    main()
