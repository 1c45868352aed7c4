"""A prepared query gives what the ORM gives."""

import ast
import uuid
from collections import defaultdict
from datetime import UTC, timedelta, timezone
from pathlib import Path

import pytest
from django.db import connection, models

from annotation.models import Lease, Problem, User, prepared
from tests.needs import ROOT
from tests.world import sums


def plain(value):
    """A result with its types, every loaded field and every joined row, since models compare by id alone."""
    if isinstance(value, models.Model):
        fields = {name: held for name, held in vars(value).items() if name != "_state"}
        return type(value), value._state.adding, plain(fields | value._state.fields_cache)
    if isinstance(value, dict):
        return {key: plain(held) for key, held in value.items()}
    return type(value), list(map(plain, value)) if isinstance(value, list | tuple) else value


def queries_in_the_product():
    """The file and the first line of each function that is handed to `prepared`."""
    found = set()
    for path in (ROOT / "annotation").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text()))) if "prepared." in path.read_text() else []
        named = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("prepared.first", "prepared.every"):
                build = node.args[0]
                found.add((path, (named[build.id] if isinstance(build, ast.Name) else build).lineno))
    return found


@pytest.fixture
def compared(monkeypatch):
    """Runs each prepared query through the ORM as well, and notes the values with which it found rows."""
    every, seen = prepared.every, defaultdict(set)

    def both(build, *values):
        queries = []
        with connection.execute_wrapper(lambda run, sql, *more: queries.append(sql) or run(sql, *more)):
            found, expected = every(build, *values), list(build(*values))
        assert plain(found) == plain(expected)
        # A lost lock would change no result here, so the statements are compared for it.
        ours, orms = (sql.partition(" FOR ")[2] for sql in queries)
        assert ours == orms
        if found:
            seen[Path(build.__code__.co_filename).resolve(), build.__code__.co_firstlineno].add(values)
        return found

    monkeypatch.setattr(prepared, "every", both)
    return seen


def test_every_prepared_query_of_the_product_gives_the_orms_rows(world, elsewhere, compared):
    for place in (world, elsewhere):
        place.load(sums(4, score=0.5))
        place.make_gold(2, "hidden")
        place.project.instructions.create(
            version=place.project.pk, text="Rate each step.", author=place.admin.user
        )
        place.configure(gold_percent=50)
        place.batch(4, overlap=2, strategy="convincing-wrong")
        for member in (place.labeler, place.teammate):
            api = place.api(member)
            assert api.send(api.next().json()["lease"], "skip").status_code < 300
            api.next()
        # The teammate takes over the labeler's slot, which the labeler later comes back to.
        place.labeler.leases.filter(state="active").update(state="lapsed")
        place.teammate.leases.filter(state="active").update(state="lapsed")
        place.expire_leases()
        for member in (place.teammate, place.labeler):
            api = place.api(member)
            while (task := api.next()).status_code == 200:
                assert api.next().json() == task.json()
                assert api.submit(task.json()["lease"], [1, -1]).status_code == 201
        assert place.client(place.labeler).get(place.url("my-work")).status_code == 200

    # With two sets of values each, a query that kept its first ones would have been caught.
    tried = {query for query, values in compared.items() if len(values) > 1}
    assert tried == queries_in_the_product(), "Extend this test until it reaches each new query."
    assert len(tried) > 10


def test_values_are_converted_as_the_orm_converts_them(world, compared):
    text = "100% of 'it' is %s, \\ and é?"
    world.load([*sums(1), sums(1)[0] | {"problem": text}])
    world.batch()
    lease = world.take(world.labeler)

    def by_text(text):
        return Problem.objects.filter(text=text)

    def by_id(pk):
        return Lease.objects.filter(pk=pk)

    def between(end, start):
        return Lease.objects.filter(created_at__gte=start, created_at__lte=end, state="active")

    assert [len(prepared.every(by_text, value)) for value in (text, "100%", "")] == [1, 0, 0]
    assert [prepared.first(by_id, pk) for pk in (lease.pk, uuid.uuid4())] == [lease, None]
    moment, tick = lease.created_at, timedelta(microseconds=1)
    for zone in (UTC, timezone(timedelta(hours=-9))):
        assert prepared.every(between, moment.astimezone(zone), moment) == [lease]
        assert prepared.every(between, moment.astimezone(zone) - tick, moment - 2 * tick) == []


def test_writes_store_what_the_orm_stores(world):
    world.load(sums(2))
    world.batch()
    ours, orms = (world.take(member) for member in (world.labeler, world.teammate))
    for lease, save in ((ours, prepared.save), (orms, lambda row, *names: row.save(update_fields=names))):
        lease.draft, lease.slot, lease.state, lease.fingerprint = {"50%s": "é\0"}, None, "lapsed", "unsaved"
        save(lease, "draft", "slot", "state")
    stored = Lease.objects.values_list("draft", "slot", "state", "fingerprint")
    assert list(stored) == [({"50%s": "é\0"}, None, "lapsed", "")] * 2

    def skip(member):
        return Lease.objects.filter(member=member).exclude(fingerprint="100%"), {"state": "skipped"}

    assert [prepared.update(skip, pk) for pk in (world.labeler.pk, world.admin.pk)] == [1, 0]
    assert [Lease.objects.get(pk=lease.pk).state for lease in (ours, orms)] == ["skipped", "lapsed"]

    new = Lease(member=world.admin, task=ours.task, instructions_version=3, requests={"a": [1]})
    prepared.insert(new)
    columns = [field.attname for field in Lease._meta.concrete_fields]
    assert Lease.objects.values(*columns).get(pk=new.pk) == {name: getattr(new, name) for name in columns}


def test_a_sign_in_from_the_first_release_holds_until_its_user_is_deactivated(world, client):
    client.force_login(world.labeler.user, "django.contrib.auth.backends.ModelBackend")
    assert client.get(world.url("my-work")).status_code == 200
    User.objects.update(is_active=False)
    assert client.get(world.url("my-work")).status_code == 302


def test_a_second_run_sees_later_writes_and_shares_no_object(world):
    def problems(project):
        return Problem.objects.filter(project=project).order_by("pk")

    world.load(sums(1))
    [earlier] = prepared.every(problems, world.project.pk)
    earlier.answer = "changed in memory"
    world.load(sums(1, start=1))
    assert [problem.answer for problem in prepared.every(problems, world.project.pk)] == ["5", "6"]


def test_what_would_give_other_rows_is_refused():
    state = "active"
    with pytest.raises(TypeError, match="outer variables"):
        prepared.every(lambda: Lease.objects.filter(state=state))
    with pytest.raises(TypeError, match="None"):
        prepared.every(lambda slot: Lease.objects.filter(slot=slot), None)
