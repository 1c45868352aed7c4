import json
from typing import Any

from django.core.management.base import BaseCommand

from annotation.management import diagnosis
from annotation.management.base import ResultCommand
from annotation.management.diagnosis import Status


class Command(ResultCommand):
    help = "Say what this machine can do: GPU and driver, precision, disk, database, broker and storage."

    def execute(self, *args: Any, **options: Any) -> None:
        # The database may be what is wrong, so it is not prepared first.
        BaseCommand.execute(self, *args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        found = {}
        for name, finding in diagnosis.findings():
            found[name] = {"status": finding.status, "detail": finding.detail}
            if not options["json"]:
                self.stdout.write(f"{name.capitalize():<11}{finding.status:<9}{finding.detail}")
        failed = [name for name, finding in found.items() if finding["status"] == Status.FAILED]
        if options["json"]:
            self.stdout.write(json.dumps({"ok": not failed, **found}))
        if failed:
            raise SystemExit(f"stepmark: These checks failed: {', '.join(failed)}.")
