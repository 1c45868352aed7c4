"""The labeler's cycle in a large project: `python -m benchmarks.load`.

The history is simulated: 50 labelers' leases, slots and labels of ten ratings each, written straight into
the tables.
"""

import statistics
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import argument_parser
from benchmarks.labeling import seconds, tasks
from benchmarks.sites import Stepmark, new_database

STEPS = 10


class Size(NamedTuple):
    labelled: tuple[int, int] = (10_000, 100_000)
    open_tasks: int = 4000
    past_labelers: int = 50
    cycles: int = 300


TINY = Size((4, 40), open_tasks=30, past_labelers=2, cycles=4)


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


if __name__ == "__main__":
    main()
