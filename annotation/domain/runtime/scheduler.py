"""What happens by the clock. It is no Celery task, so busy workers or a lost broker cannot hold it up."""

import logging
import time
from collections.abc import Iterator

from django.db import Error as DatabaseError
from django.db import connection

from annotation.domain.core import sent_forms, uploads
from annotation.domain.exchange import unpublished
from annotation.domain.housekeeping import project_deletion
from annotation.domain.jobs import job_queue, worker_status
from annotation.domain.loop import automation
from annotation.domain.webhooks import sending

SECONDS = 2
DUTIES = (
    job_queue.sweep,
    automation.tick,
    uploads.sweep,
    unpublished.sweep,
    sent_forms.sweep,
    project_deletion.sweep,
    sending.sweep,
)

logger = logging.getLogger(__name__)


def turns() -> Iterator[None]:
    """Do the scheduler's duties for ever, and yield after each turn. Two schedulers at once do no harm."""
    worker_status.keep_beating([worker_status.SCHEDULER])
    while True:
        for duty in DUTIES:
            try:
                duty()
            except DatabaseError as error:
                logger.warning("The scheduler cannot use the database: %s", error)
                connection.close()
            except Exception:
                logger.exception("The scheduler failed, and will try again.")
        time.sleep(SECONDS)
        yield
