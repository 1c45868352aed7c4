from dataclasses import asdict

import pytest

from annotation.domain.core import project_tables
from annotation.domain.loop import overview
from annotation.models import Event, Job, Project, SentForm, Upload
from rewardmodel.formats.writing import Output


def _state(world):
    """Every export, every count on the home page, and the number of rows in every table but the logs."""
    world.project.refresh_from_db()
    tables = [table for table in project_tables.tables() if table not in (Event, Job, SentForm, Upload)]
    status = asdict(overview.status(world.project))
    return {
        "exports": {format: world.exported(format, source="all") for format in Output},
        "resolved": world.exported(resolved=True),
        "status": status,
        "rows": {table.__name__: project_tables.rows(world.project, table).count() for table in tables},
        "settings": Project.objects.values().get(pk=world.project.pk),
    }


@pytest.fixture
def state(world):
    return lambda: _state(world)


@pytest.fixture
def undo(world):
    return lambda report, **choices: world.run("undo-import", origin=report["import"], choices=choices)


@pytest.fixture
def logged(world):
    return lambda kind: list(
        world.project.events.filter(kind=kind).order_by("pk").values_list("text", flat=True)
    )
