from typing import Any

from django.core.management.base import CommandParser

from annotation.domain.jobs import worker_status
from annotation.management.base import StepmarkCommand
from rewardmodel.core.errors import Refusal


class Command(StepmarkCommand):
    help = "Fail unless a worker or the scheduler runs on this machine. For health checks."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("duty", choices=list(worker_status.DUTIES))

    def handle(self, *args: Any, **options: Any) -> None:
        if not worker_status.alive_here(options["duty"]):
            raise Refusal(f"Nothing on this machine has reported for {options['duty']} lately.")
