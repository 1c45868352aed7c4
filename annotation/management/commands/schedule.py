from typing import Any

from annotation.domain.runtime import scheduler
from annotation.management.base import StepmarkCommand


class Command(StepmarkCommand):
    help = "Run the scheduler, which starts lost jobs again and turns the loop. `serve` has its own."
    keeps_running = True

    def handle(self, *args: Any, **options: Any) -> None:
        for _ in scheduler.turns():
            pass
