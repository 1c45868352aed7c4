"""The checks of `doctor`. Each works whatever the others find, and none changes the database."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from annotation.domain.core import disk, generators, storage
from annotation.site import database
from annotation.site.celery import app
from rewardmodel.labelers.code import Sandbox
from rewardmodel.training import hardware

# Room for the default base on a GPU, a checkpoint and a model.
COMFORTABLE_GB = 15
IN_A_CONTAINER = Path("/.dockerenv")


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"


class Finding(NamedTuple):
    detail: str
    status: Status = Status.OK


def _machine() -> Finding:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return Finding(
        f"{platform.system()} on {platform.machine()}, with {cores} cores and {memory:.0f} GB of memory. "
        f"Python {platform.python_version()}."
    )


def _device() -> Finding:
    from rewardmodel.network import self_test  # the other commands start without torch

    found = self_test.device()
    return Finding(found, Status.WARNING if hardware.wastes_a_gpu(found) else Status.OK)


def _driver() -> Finding:
    found = hardware.hardware()
    driver = f"NVIDIA {found.gpus[0].driver}" if found.gpus else "No NVIDIA driver answers"
    return Finding(f"{driver}. torch is built for {f'CUDA {found.cuda}' if found.cuda else 'CPUs only'}.")


def _precision() -> Finding:
    from rewardmodel.network import self_test

    return Finding(self_test.precision())


def _disk() -> Finding:
    if disk.is_full():
        return Finding(disk.FULL, Status.FAILED)
    free = shutil.disk_usage(settings.HOME).free / 1e9
    if free < COMFORTABLE_GB:
        return Finding(f"{free:.1f} GB free in {settings.HOME}, too little for a large base.", Status.WARNING)
    return Finding(f"{free:,.0f} GB free in {settings.HOME}.")


def _database() -> Finding:
    executor = MigrationExecutor(connection)
    database.require_not_later(executor.loader)
    named = f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}"
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return Finding(f"{named}, up to date.")
    if settings.EMBEDDED_DATABASE or not executor.loader.applied_migrations:
        return Finding(f"{named}. The next command brings its tables up to date.")
    return Finding(f"{named}, from an earlier version. Run `stepmark migrate`.", Status.FAILED)


def _broker() -> Finding:
    with app.connection_for_write() as broker:
        broker.ensure_connection(max_retries=0)
        embedded = settings.CELERY_BROKER_URL.startswith("sqla")
        return Finding("Embedded, in the data folder." if embedded else f"{broker.as_uri()} answers.")


def _storage() -> Finding:
    name = default_storage.save(f"doctor-{uuid4().hex}", ContentFile(b"probe"))
    try:
        with default_storage.open(name) as file:
            intact = file.read() == b"probe"
    finally:
        default_storage.delete(name)
    where = "The bucket" if storage.in_a_bucket() else str(settings.MEDIA_ROOT)
    if not intact:
        return Finding(f"{where} gave back other bytes than it was given.", Status.FAILED)
    return Finding(f"{where} took a file, gave it back and deleted it.")


def _servers() -> Finding:
    # They are not called, since a hosted model charges for that.
    allowed = generators.servers()
    for url in allowed:
        generators.key(url)
        if IN_A_CONTAINER.exists() and urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1"):
            advice = "is this container itself. The machine around it is host.docker.internal."
            return Finding(f"{url} {advice}", Status.WARNING)
    return Finding(f"Pages may call {', '.join(allowed) or 'none'}.")


def _sandbox() -> Finding:
    if not settings.SANDBOX:
        return Finding("None, so code in solutions is never run.")
    Sandbox(settings.SANDBOX)
    return Finding("It runs Python.")


CHECKS: dict[str, Callable[[], Finding]] = {
    "machine": _machine,
    "device": _device,
    "driver": _driver,
    "precision": _precision,
    "disk": _disk,
    "database": _database,
    "broker": _broker,
    "storage": _storage,
    "servers": _servers,
    "sandbox": _sandbox,
}


def findings() -> Iterator[tuple[str, Finding]]:
    for name, check in CHECKS.items():
        try:
            yield name, check()
        except Exception as error:  # Whatever goes wrong is what the operator came to hear.
            yield name, Finding(str(error).strip().partition("\n")[0] or type(error).__name__, Status.FAILED)
