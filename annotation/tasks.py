"""Celery's way in. A message carries only a job's id."""

from typing import Any

from celery import signals

from annotation.domain import work, workers
from annotation.site.celery import app


@app.task(name="stepmark.run_job")
def run_job(job_id: int) -> None:
    work.run_in_subprocess(job_id)


@signals.worker_ready.connect
def announce_worker(**_: Any) -> None:
    workers.keep_beating(list(app.amqp.queues.consume_from))
