"""Bulk writes store what the ORM would store, or refuse."""

import pytest
from django.db import models
from django.test.utils import isolate_apps
from django.utils import timezone

from annotation.models import Annotation, Gold, Import, Job, Lease, Problem, Shard, Solution, bulk
from tests.world import sums

AWKWARD = {"z": [1.5, None, "é's 100% \\"], "a": True}


def stored(row, *left_out):
    [values] = type(row).objects.filter(pk=row.pk).values()
    return {name: value for name, value in values.items() if name not in ("id", *left_out)}


def job(world, **more):
    return {"project": world.project, "kind": "grade", "lane": "data", **more}


def test_an_inserted_row_equals_the_orms(world):
    given = job(world, parameters=AWKWARD, sent_at=timezone.now(), inline=True, done=2**40)
    start, ours = timezone.now(), bulk.unsaved(Job, **given)
    bulk.insert([ours])
    assert stored(ours, "created_at") == stored(Job.objects.create(**given), "created_at")
    assert start <= stored(ours)["created_at"] == ours.created_at <= timezone.now()


def test_a_json_field_is_inserted_and_updated(world):
    world.load(sums(1))
    gold = bulk.unsaved(Gold, project=world.project, solution=world.solutions()[0], first_errors=[0, 2])
    bulk.insert([gold])
    assert stored(gold)["first_errors"] == [0, 2]
    gold.first_errors, gold.explanation = AWKWARD, "Not written."
    bulk.update([gold], "first_errors")
    assert (stored(gold)["first_errors"], stored(gold)["explanation"]) == (AWKWARD, "")


def test_a_uuid_serves_as_a_key_and_as_a_foreign_key(world):
    world.load(sums(1))
    world.batch()
    label = world.label(world.labeler)
    lease = label.lease
    lease.draft = AWKWARD
    bulk.update([lease], "draft")
    assert stored(lease)["draft"] == AWKWARD
    copy = bulk.unsaved(Annotation, **stored(label) | {"superseded": True})
    bulk.insert([copy])
    assert set(lease.annotations.all()) == {label, copy}


def test_each_row_gets_its_own_id_and_defaults_over_several_statements(world, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS", 2)
    jobs = [bulk.unsaved(Job, **job(world, done=i)) for i in range(5)]
    jobs[0].result["only"] = "mine"
    shards = [bulk.unsaved(Shard, job=one, items=[one.done]) for one in jobs]
    bulk.insert(jobs)
    bulk.insert(shards, "job")
    assert [stored(one)["result"] for one in jobs] == [{"only": "mine"}, {}, {}, {}, {}]
    assert [Job.objects.get(pk=one.pk).shards.get().items for one in jobs] == [[i] for i in range(5)]


@pytest.mark.parametrize("name", ["anwser", "solutions", "objects"])
def test_a_name_that_is_no_column_is_refused(world, name):
    world.load(sums(1))
    for write in (
        lambda: bulk.unsaved(Problem, **{name: 1}),
        lambda: bulk.insert([Problem()], name),
        lambda: bulk.update(list(Problem.objects.all()), name),
    ):
        with pytest.raises(TypeError, match=f"Problem has no column `{name}`"):
            write()


def test_rows_that_it_cannot_write_are_refused(world):
    saved = Job.objects.create(**job(world))
    for message, write in {
        "not all of one table": lambda: bulk.insert([Problem(), Solution()]),
        "already stored": lambda: bulk.insert([Job(**job(world)), saved]),
        "not yet stored": lambda: bulk.update([saved, Job()], "done"),
        "Lease bring their own ids": lambda: bulk.insert([Lease()]),
        "Job bring their own ids": lambda: bulk.insert([Job(id=99)]),
        "Import.rejects does more than write a column": lambda: bulk.insert([Import()]),
    }.items():
        with pytest.raises(TypeError, match=message):
            write()
    assert list(Job.objects.all()) == [saved]


@isolate_apps("annotation")
def test_a_column_that_the_database_fills_is_refused():
    class Counter(models.Model):  # noqa: DJ008
        count = models.IntegerField(db_default=1)

        class Meta:
            app_label = "annotation"

    with pytest.raises(TypeError, match=r"fills in annotation\.Counter\.count"):
        bulk.insert([Counter()])
