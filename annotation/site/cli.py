"""The `stepmark` command."""

import gc
import os
import sys

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, load_command_class

COMMANDS = (
    "serve",
    "adduser",
    "import",
    "undo-import",
    "correct-answers",
    "fetch",
    "status",
    "sample",
    "loop",
    "batch",
    "train",
    "score",
    "evaluate",
    "autolabel",
    "judges",
    "autoaccept",
    "regrade",
    "study",
    "export",
    "release",
    "delete-project",
    "erase-user",
    "backup",
    "restore",
    "serve-model",
    "doctor",
)


def _overview() -> str:
    django.setup()
    lines = [f"  {name:<17}{load_command_class('annotation', name).help}" for name in COMMANDS]
    more = "`stepmark COMMAND --help` lists a command's options, and `stepmark help` adds Django's commands."
    return "\n".join(["usage: stepmark COMMAND [options]", "", *lines, "", more])


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotation.site.settings")
    # torch's threads otherwise spin while they wait for one whose core the site has taken.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports and exports make millions of short-lived objects, and hardly any cycles.
    gc.set_threshold(50_000)
    try:
        if sys.argv[1:] in ([], ["-h"], ["--help"]):
            print(_overview())
        elif sys.argv[1] == "serve-model":
            # Django's settings would make a data folder, which a model's server has no use for.
            from rewardmodel.serving import command

            command.main(sys.argv[2:])
        else:
            execute_from_command_line(["stepmark", *sys.argv[1:]])
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"stepmark: {error}")


if __name__ == "__main__":
    main()
