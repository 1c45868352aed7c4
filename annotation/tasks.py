"""Celery's way in. A message carries only a job's id."""

from annotation.domain import jobs, loop, work
from annotation.site.celery import app


@app.task(name="stepmark.run_job")
def run_job(job_id: int) -> None:
    work.run_in_subprocess(job_id)


@app.task(name="stepmark.sweep")
def sweep() -> None:
    jobs.sweep()
    loop.tick()
