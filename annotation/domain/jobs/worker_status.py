"""Which workers are alive. Each says so in the database, since a broker may be down or emptied."""

import logging
import socket
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils import timezone

from annotation.domain.jobs import job_queue
from annotation.models import Job, Project, Worker
from annotation.site.celery import DATA_QUEUE, MODEL_QUEUE

SCHEDULER = "scheduler"
DUTIES = {
    DATA_QUEUE: "Imports, batches, releases and calls to generators",
    MODEL_QUEUE: "Training, scoring and studies",
    SCHEDULER: "Starts lost jobs again, and runs the loop",
}
BEAT_SECONDS = 10
FORGOTTEN_AFTER = timedelta(days=1)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Duty:
    name: str
    about: str
    machines: int
    waiting: int
    """This project's jobs."""
    elsewhere: int
    """Other projects' jobs, waiting or running."""


def beat(duties: Collection[str], device: str = "") -> None:
    now, host = timezone.now(), socket.gethostname()
    rows = [Worker(host=host, duty=duty, seen_at=now, device=device) for duty in duties]
    Worker.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["host", "duty"], update_fields=["seen_at", "device"]
    )
    Worker.objects.filter(seen_at__lt=now - FORGOTTEN_AFTER).delete()


def keep_beating(duties: Collection[str], device: str = "") -> None:
    """Record at intervals that this worker is alive, for as long as the process runs."""

    def run() -> None:
        while True:
            try:
                beat(duties, device)
            except DatabaseError as error:
                logger.warning("Cannot tell the database that this worker is alive: %s", error)
                connection.close()
            time.sleep(BEAT_SECONDS)

    threading.Thread(target=run, daemon=True).start()


def alive(duty: str) -> QuerySet[Worker]:
    return Worker.objects.filter(duty=duty, seen_at__gt=timezone.now() - job_queue.STALE_AFTER)


def alive_here(duty: str) -> bool:
    return alive(duty).filter(host=socket.gethostname()).exists()


def is_stranded(job: Job) -> bool:
    """Whether the job is waiting in a queue that no live worker serves."""
    return job.state == Job.State.QUEUED and not job.inline and not alive(job_queue.queue_of(job)).exists()


def duties(project: Project) -> list[Duty]:
    active = Job.objects.filter(state__in=job_queue.ACTIVE, inline=False).exclude(lane=Job.Lane.OPEN)
    rows = list(active.only("project", "lane", "parent", "state"))
    found = []
    for name, about in DUTIES.items():
        on_it = [job for job in rows if job_queue.queue_of(job) == name]
        ours = [job.state for job in on_it if job.project_id == project.pk]
        found.append(
            Duty(name, about, alive(name).count(), ours.count(Job.State.QUEUED), len(on_it) - len(ours))
        )
    return found
