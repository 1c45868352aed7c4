import logging
import os
import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from annotation.domain.jobs.job_queue import Superseded
from annotation.domain.runtime import job_runner
from annotation.models import Job
from annotation.site.lifeline import exit_with_parent
from rewardmodel.core.errors import Refusal

logger = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Internal: run one attempt of a job that a worker has claimed."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("job", type=int)
        parser.add_argument("attempt", type=int)

    def handle(self, *args: Any, **options: Any) -> None:
        exit_with_parent()
        # Labelers come first when the web server shares the cores.
        os.nice(10)
        try:
            if job := Job.objects.filter(pk=options["job"], attempt=options["attempt"]).first():
                job_runner.execute(job)
        except (Refusal, Superseded):
            pass
        except Exception as error:
            logger.exception("Job %s stopped.", options["job"])
            sys.exit(os.EX_TEMPFAIL if isinstance(error, job_runner.OUTAGE) else 1)
