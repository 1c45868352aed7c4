"""Celery's way in. A message carries only a job's id."""

from typing import Any

from celery import signals
from kombu.transport import virtual

from annotation.domain.jobs import worker_status
from annotation.domain.runtime import job_runner
from annotation.site.celery import MODEL_QUEUE, app
from rewardmodel.training.hardware import hardware

# How long a job may wait in the embedded broker. As an option, kombu would hand it to SQLAlchemy too.
virtual.Transport.polling_interval = 0.25


@app.task(name="stepmark.run_job")
def run_job(job_id: int) -> None:
    job_runner.run_in_subprocess(job_id)


@signals.worker_ready.connect
def announce_worker(**_: Any) -> None:
    queues = list(app.amqp.queues.consume_from)
    worker_status.keep_beating(queues, str(hardware()) if MODEL_QUEUE in queues else "")
