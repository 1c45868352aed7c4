"""Labelers and admins at work at once, each with a database connection of their own."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest
from django.db import connection, transaction
from django.db.models import Count

from annotation.domain.core import permissions
from annotation.domain.core.errors import Conflict, Forbidden
from annotation.domain.corpus import splits
from annotation.domain.labeling import batches, gold, leasing, review, submitting
from annotation.domain.people import team
from annotation.models import Annotation, Batch, Gold, Lease, Membership, Problem, Slot, Solution
from rewardmodel.core.records import Split
from tests.world import World, sums

pytestmark = pytest.mark.skipif(
    connection.vendor != "postgresql", reason="SQLite has one writer at a time, and no row locks"
)


@pytest.fixture
def world(transactional_db, tmp_path):
    return World(tmp_path)


def in_own_connection(act):
    try:
        return act()
    finally:
        connection.close()


def wait_until_a_request_is_blocked():
    with connection.cursor() as cursor:
        for _ in range(2000):
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            if cursor.fetchone():
                return
            time.sleep(0.01)
    pytest.fail("The other request never waited for a lock.")


def label_of_another_solution(world):
    other = Solution.objects.filter(tasks=None).get()
    review.overrule(world.admin, other, 0, {"finish_reason": "bad_problem", "comment": "No question."})


CHANGES = {
    "closing": lambda world: batches.set_closed(Batch.objects.get(), True),
    "gold": lambda world: gold.save(Slot.objects.first().task.solution, [0], "Because.", Gold.Use.HIDDEN),
    "ruling": label_of_another_solution,
    "moving": lambda world: splits.move_problems(world.project, Problem.objects.all(), Split.TEST),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_to_many_slots_does_not_deadlock_with_a_submit_that_has_locked_one(world, change):
    world.load([{"problem": "p", "steps": [step], "score": 1} for step in "ab"])
    world.batch(1, overlap=2)
    lease = world.take(world.labeler)
    # PostgreSQL has now stored the held slot after the other one, so a plain UPDATE comes to it last.
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    with ThreadPoolExecutor(1) as threads, transaction.atomic():
        leasing.lock_lease(lease)
        Slot.objects.select_for_update(no_key=True).get(pk=lease.slot_id)
        changing = threads.submit(in_own_connection, partial(CHANGES[change], world))
        wait_until_a_request_is_blocked()
        assert submitting.submit(lease, {"ratings": [1]}).counted
    changing.result()
    states = list(Slot.objects.order_by("pk").values_list("state", flat=True))
    assert states == ["filled", "closed" if change == "closing" else "withdrawn"]


def test_under_a_mixed_load_no_request_fails_and_no_label_is_lost(world):
    world.load(sums(30, score=1))
    world.configure(gold_percent=30, gold_before_pause=1000)
    questions = world.make_gold(4, "hidden", [1])
    batch = world.batch(30, overlap=3)
    labelers = [world.join(f"labeler-{number}") for number in range(5)]
    admin, done, receipts = world.admin, threading.Event(), []

    def label(member, chance):
        while len(receipts) < 80 and not done.is_set():
            if isinstance(taken := leasing.take(Membership.objects.get(pk=member.pk)), Lease):
                lease = permissions.own_lease(member.user, taken.pk)
                receipts.append((lease.pk, submitting.submit(lease, {"ratings": [1, -1]}).counted))
                with suppress(Forbidden):
                    submitting.correct(lease, {"ratings": chance.choice([[-1], [1, -1]])})
            elif not Slot.objects.filter(state__in=["open", "closed"]).exclude(task__leases__member=member):
                return

    def close(chance):
        batches.set_closed(batch, True)
        batches.set_closed(batch, False)

    def change_gold(chance):
        gold.save(chance.choice(questions).solution, [chance.randrange(2)], "Because.", Gold.Use.HIDDEN)

    def give_a_ruling(chance):
        if latest := review.reviewable(world.project).order_by("pk").last():
            with suppress(Conflict):
                review.accept(admin, latest.solution, latest.pk, seen=latest.pk)

    def move_or_exclude(chance):
        if chance.random() < 0.2:
            moved = Problem.objects.filter(pk=chance.choice(world.solutions()).problem_id)
            splits.move_problems(world.project, moved, Split.TEST)
        team.exclude_labels(chance.choice(labelers), chance.random() < 0.5)

    def repeat(act, chance):
        while not done.wait(0.05):
            act(chance)

    with ThreadPoolExecutor(9) as threads:
        admins = [partial(repeat, act) for act in (close, change_gold, give_a_ruling, move_or_exclude)]
        running = [
            threads.submit(in_own_connection, partial(act, random.Random(seed)))
            for seed, act in enumerate([*(partial(label, member) for member in labelers), *admins])
        ]
        try:
            for labeler in running[: len(labelers)]:
                labeler.result(timeout=300)
        finally:
            done.set()
    for thread in running:
        thread.result()

    current = Annotation.objects.filter(superseded=False)
    assert len(receipts) > 20
    assert Counter(current.values_list("lease", flat=True)) == Counter(lease for lease, _ in receipts)
    filled = Slot.objects.filter(state="filled").values_list("pk", flat=True)
    assert set(current.exclude(slot=None).values_list("slot", flat=True)) == set(filled)
    assert not Annotation.objects.filter(superseded=True, standing="upheld").exists()
    upheld = current.filter(standing="upheld").values("solution").annotate(count=Count("pk"))
    assert {row["count"] for row in upheld} == {1}
    for answer in current.filter(kind="gold"):
        assert answer.gold_agrees == (answer.first_error in answer.solution.gold.first_errors)
