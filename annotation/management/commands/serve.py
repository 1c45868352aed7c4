from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from annotation.domain.runtime import demo
from annotation.management import supervisor
from annotation.management.base import StepmarkCommand, terminal_progress
from annotation.models import User


class Command(StepmarkCommand):
    help = "Start the web server and the workers."
    keeps_running = upgrades_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--demo", action="store_true", help="add two practice projects, and print their sign-ins"
        )
        parser.add_argument("--port", type=int, default=8000, metavar="N", help="default 8000")
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; default, loopback")

    def handle(self, *args: Any, **options: Any) -> None:
        host = options["host"]
        with supervisor.listen(host, options["port"]) as listener:
            supervisor.declare_queues()
            everywhere = host in ("0.0.0.0", "::")
            named = "127.0.0.1" if everywhere else f"[{host}]" if ":" in host else host
            settings.ALLOWED_HOSTS.append("*" if everywhere else named)
            lines = ["", f"Stepmark is running at http://{named}:{listener.getsockname()[1]}/", ""]
            if options["demo"]:
                with terminal_progress() as progress:
                    project = demo.seed(progress)
                lines.append(f"  {'User':<12}Password")
                for name, password in demo.sign_ins(project).items():
                    lines.append(f"  {name:<12}{password or '(set by its user)'}")
                lines.append("")
            elif not User.objects.exists():
                lines += ["Nobody can sign in yet: stepmark adduser NAME --project P --role admin", ""]
            lines.append(f"Data is kept in {settings.HOME}. Press Ctrl-C to stop.")
            supervisor.run(listener, ready=lambda: print("\n".join(lines), flush=True))
