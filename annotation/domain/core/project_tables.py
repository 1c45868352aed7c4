"""Which rows are a project's. They are found through the foreign keys, so a new table needs no entry here."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from operator import or_
from typing import Any, cast

from django.apps import apps
from django.db import models
from django.db.models import Q, QuerySet

from annotation.models import Project

Table = type[models.Model]


def _keys(table: Table) -> list[models.ForeignKey]:
    return [field for field in table._meta.concrete_fields if isinstance(field, models.ForeignKey)]


def _paths(table: Table, through: tuple[Table, ...] = ()) -> list[tuple[str, bool]]:
    """Each lookup that leads from a table to its project, and whether every row has it."""
    found = []
    for key in _keys(table):
        # Such a row is meant to outlive the one that it points at.
        if key.remote_field.on_delete is models.SET_NULL or key.related_model in (table, *through):
            continue
        if key.related_model is Project:
            found.append((key.name, not key.null))
        else:
            onward = _paths(cast(Table, key.related_model), (*through, table))
            found += [(f"{key.name}__{path}", certain and not key.null) for path, certain in onward]
    if certain_paths := [path for path, certain in found if certain]:
        return [(min(certain_paths, key=lambda path: path.count("__")), True)]
    return found


@cache
def _lookups() -> dict[Table, list[str]]:
    tables = apps.get_models(include_auto_created=True)
    return {table: [path for path, _ in paths] for table in tables if (paths := _paths(table))}


def tables() -> list[Table]:
    return list(_lookups())


def rows(project: Project, table: Table) -> QuerySet[Any]:
    """All of the project's rows in one table, also those that its manager hides."""
    return table._base_manager.filter(reduce(or_, (Q(**{path: project.pk}) for path in _lookups()[table])))


@dataclass(frozen=True)
class DeletionOrder:
    cleared: list[models.ForeignKey]
    """Keys that close a cycle, and are set to null first."""
    tables: list[Table]
    """Each comes before those that it points at."""


def deletion_order() -> DeletionOrder:
    keys = [key for table in tables() for key in _keys(table) if key.related_model in _lookups()]
    cleared: list[models.ForeignKey] = []
    while True:
        after = {table: {key.model for key in keys if key.related_model is table} for table in tables()}
        try:
            return DeletionOrder(cleared, list(TopologicalSorter(after).static_order()))
        except CycleError as error:
            cycle = set(pairwise(error.args[1]))
            weakest = next(key for key in keys if key.null and (key.model, key.related_model) in cycle)
            keys.remove(weakest)
            cleared.append(weakest)


def named_files(project: Project, table: Table) -> Iterator[str]:
    """The names in the storage that the project's rows of one table hold."""
    for field in table._meta.concrete_fields:
        if isinstance(field, models.FileField):
            yield from filter(None, rows(project, table).values_list(field.name, flat=True))
