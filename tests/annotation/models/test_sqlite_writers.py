"""On SQLite, the writers of one process take turns in the order in which they came."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
from django.db import IntegrityError, OperationalError, connection, transaction

from annotation.models import User
from annotation.site.sqlite.base import line
from tests.waiting import eventually

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL queues its own locks"),
]


def add(name):
    User.objects.create(username=name)


def names():
    return list(User.objects.order_by("pk").values_list("username", flat=True))


@pytest.fixture
def in_a_thread():
    def run(work, *arguments):
        with closing(connection):
            work(*arguments)

    with ThreadPoolExecutor(8) as threads:
        yield lambda *call: threads.submit(run, *call)


def test_nobody_overtakes_a_waiting_writer(in_a_thread):
    with transaction.atomic():
        for place in range(6):
            in_a_thread(transaction.atomic(add) if place % 2 else add, f"waiting-{place}")
            eventually(lambda place=place: len(line) == place + 2)
    add("newcomer")
    assert names() == [*(f"waiting-{place}" for place in range(6)), "newcomer"]


def test_reading_does_not_wait_for_a_writer(in_a_thread):
    add("committed")
    seen = []
    with transaction.atomic():
        add("pending")
        in_a_thread(lambda: seen.extend(names())).result()
    assert seen == ["committed"]


def test_closing_in_a_transaction_gives_up_the_turn():
    with transaction.atomic():
        connection.close()
    assert not line


@pytest.mark.parametrize("around", [transaction.atomic, nullcontext])
def test_a_write_that_fails_gives_up_its_turn(around):
    add("taken")
    with pytest.raises(IntegrityError), around():
        add("taken")
    assert not line


def test_a_hook_after_a_commit_holds_nobody_up(in_a_thread):
    with transaction.atomic():
        transaction.on_commit(lambda: in_a_thread(add, "meanwhile").result())
    assert names() == ["meanwhile"]


@pytest.mark.parametrize("write", [add, transaction.atomic(add)])
def test_a_wait_that_is_too_long_is_an_error_and_leaves_the_line(write, in_a_thread, monkeypatch):
    with transaction.atomic():
        monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.05)
        with pytest.raises(OperationalError, match="locked"):
            in_a_thread(write, "late").result()
        assert len(line) == 1
    write("next")
    assert names() == ["next"]
