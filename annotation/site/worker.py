"""A Celery worker for one queue, as `serve` starts it: `python -m annotation.site.worker QUEUE`."""

import sys

from annotation.site.celery import DATA_QUEUE, app
from annotation.site.lifeline import exit_with_parent

if __name__ == "__main__":
    exit_with_parent()
    queue = sys.argv[1]
    # Threads will do, since each only waits for its job's process.
    options = ["--pool=threads", f"--concurrency={4 if queue == DATA_QUEUE else 1}", f"--queues={queue}"]
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=ERROR"]
    app.start(["--quiet", "worker", f"--hostname={queue}@%h", *options, *quiet])
