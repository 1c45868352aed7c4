import csv
import io
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest.mock import patch

import pytest

from annotation.domain.labeling import leasing, submitting
from annotation.domain.people import team
from tests.world import sums

MINUTE = 60_000
MARCH = {"since": "2026-03-01", "until": "2026-03-31"}
APRIL = {"since": "2026-04-01", "until": "2026-04-30"}


@pytest.fixture(autouse=True)
def _tasks(world):
    world.load(sums(8) + sums(1, 20, ratings=[1, -1]))
    world.configure(lease_minutes=600)
    world.batch()


@contextmanager
def at(moment):
    with patch("django.utils.timezone.now", return_value=datetime.fromisoformat(moment).replace(tzinfo=UTC)):
        yield


def work(world, member, moment, minutes, ratings=(1, 1, 1)):
    """A task that was handed out long enough before `moment`."""
    with at(moment):
        label = world.label(member, ratings, total_time=minutes * MINUTE)
    member.leases.update(created_at=datetime(2026, 1, 1, tzinfo=UTC))
    return label


def table(world, period=MARCH, **terms):
    response = world.client(world.admin).get(world.url("hours"), {**period, **terms, "csv": 1})
    return {
        row["labeler"]: row for row in csv.DictReader(io.StringIO(response.getvalue().decode("utf-8-sig")))
    }


def figures(row, columns="active_hours tasks steps cost"):
    return [row[column] for column in columns.split()]


def test_both_days_are_included_in_the_servers_time_zone(world, settings):
    for moment in ("2026-02-28 23:59", "2026-03-01 00:00", "2026-03-31 23:59", "2026-04-01 00:00"):
        work(world, world.labeler, moment, 15 if "-03-" in moment else 6)
    assert figures(table(world, rate=20)["sums-labeler"]) == ["0.5", "2", "6", "10.00"]
    settings.TIME_ZONE = "Asia/Tokyo"
    assert figures(table(world, rate=20)["sums-labeler"]) == ["0.35", "2", "6", "7.00"]


def test_cost_by_hour_task_or_step_with_an_own_rate_and_a_limit(world):
    work(world, world.labeler, "2026-03-02 10:00", 20, [1, -1])
    work(world, world.labeler, "2026-03-02 11:00", 200)
    work(world, world.teammate, "2026-03-03 10:00", 30)

    def costs(**terms):
        return [row["cost"] for row in table(world, **terms).values()]

    assert costs() == ["", ""]
    assert costs(rate="10") == ["36.67", "5.00"]
    assert costs(rate="10", max_minutes=25) == ["7.50", "4.17"]
    assert costs(rate="0.125", per="task") == ["0.25", "0.13"]
    assert costs(rate="0.1", per="step", **{f"rate-{world.teammate.pk}": "0"}) == ["0.50", "0.00"]
    page = world.client(world.admin).get(world.url("hours"), MARCH | {"rate": "10"})
    assert "<b>41.67</b>" in page.text
    listed = world.api(world.admin).get("hours", **MARCH, rate="10").json()["labelers"]
    assert [(row["labeler"], row["cost"]) for row in listed] == [
        ("sums-labeler", 36.67),
        ("sums-teammate", 5),
    ]
    assert world.project.events.last().text == "Exported the hours from 2026-03-01 to 2026-03-31."


def test_a_correction_is_no_second_task_and_leaves_a_paid_month_as_it_was(world):
    label = work(world, world.labeler, "2026-03-31 23:00", 30)
    paid = table(world, rate=10)
    for moment, ratings, minutes in (("2026-04-01 09:00", [-1], 36), ("2026-04-01 10:00", [1, -1], 0)):
        with at(moment):
            submitting.correct(label.lease, {"ratings": ratings, "total_time": minutes * MINUTE})
    assert table(world, rate=10) == paid
    assert figures(table(world, APRIL, rate=10)["sums-labeler"]) == ["0.1", "0", "0", "1.00"]
    assert figures(table(world, MARCH | {"until": "2026-04-30"}, rate=10)["sums-labeler"]) == [
        "0.6",
        "1",
        "3",
        "6.00",
    ]


def test_gold_is_paid_and_marked_a_skip_is_not_and_someone_who_left_is_listed(world):
    world.make_gold(2, "hidden")
    for ratings in ([1, 1, 1], [-1]):
        world.gold_is_next(world.labeler)
        work(world, world.labeler, "2026-03-02 10:00", 6, ratings)
    leasing.skip(world.take(world.labeler))
    team.exclude_labels(world.labeler, True)
    team.change(world.labeler, active=False)
    row = table(world)["sums-labeler"]
    assert figures(row, "active_hours tasks gold_answered gold_accuracy") == ["0.2", "2", "2", "0.5"]


def test_time_that_cannot_be_true_is_pointed_out_and_a_name_is_no_formula(world):
    script = world.join("@script")
    with at("2026-03-02 10:00"):
        world.label(script, total_time=60 * MINUTE)
        world.label(script)
    work(world, world.labeler, "2026-03-02 10:00", 60)
    found = {name: figures(row, "overstated_tasks untimed_tasks") for name, row in table(world).items()}
    assert found == {"'@script": ["1", "1"], "sums-labeler": ["0", "0"]}


@pytest.mark.parametrize(
    "terms",
    [{"until": "2026-02-01"}, {"until": "9999-12-31"}, {"since": "soon"}, {"rate": "-1"}, {"rate": "NaN"}],
)
def test_bad_terms_are_named(world, terms):
    page = world.client(world.admin).get(world.url("hours"), MARCH | terms | {"csv": 1})
    assert 'class="notice error" role="alert">' in page.text
    assert world.api(world.admin).get("hours", **MARCH | terms).status_code == 400
