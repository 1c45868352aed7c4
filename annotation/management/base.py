"""What the commands share: `--json`, plain errors, progress, and a database that is ready."""

import json
import logging
import os
import sys
from argparse import BooleanOptionalAction
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import date
from enum import EnumType, StrEnum
from pathlib import Path
from typing import Any, NoReturn

from django.core.management.base import BaseCommand, CommandParser
from django.db import OperationalError
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

from annotation.domain.core import disk
from annotation.domain.judging import judge_scores
from annotation.domain.labeling.batch_settings import BatchSettings
from annotation.domain.learning import registry
from annotation.domain.learning.external_models import ADD_MODEL, ExternalModel
from annotation.domain.learning.remote_models import ADD_SERVED_MODEL, ServedModel
from annotation.domain.runtime import job_runner
from annotation.models import ModelVersion, Project
from annotation.site import database
from rewardmodel.core.errors import Refusal
from rewardmodel.core.progress import Progress
from rewardmodel.core.settings import Settings
from rewardmodel.training.settings import TINY


class TerminalProgress(Progress):
    """A bar for the current stage, on a terminal only. Log lines are kept for the command to print."""

    def __init__(self, bars: Bars) -> None:
        self.lines: list[str] = []
        self._bars = bars
        self._stage = ""

    def advance(self, stage: str, done: int = 0, total: int = 0) -> None:
        if stage != self._stage:
            self._stage = stage
            for finished in self._bars.task_ids:
                self._bars.remove_task(finished)
            self._bars.add_task(stage, total=total or None)
        if not self._bars.disable:
            self._bars.update(self._bars.task_ids[0], completed=done, total=total or None)

    def log(self, message: str) -> None:
        self.lines.append(message)


@contextmanager
def terminal_progress() -> Iterator[TerminalProgress]:
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    quiet = not sys.stderr.isatty()
    with Bars(
        *columns, console=Console(stderr=True), transient=True, disable=quiet, redirect_stdout=False
    ) as bars:
        yield TerminalProgress(bars)


def add_settings(
    parser: CommandParser,
    described: type[Settings],
    without: Collection[str] = (),
    required: Collection[str] = (),
) -> None:
    """Add a flag for each setting, apart from those that the command declares itself."""
    for setting in described.described():
        if setting.name in without:
            continue
        how: dict[str, Any] = {"type": setting.type, "metavar": "TEXT" if setting.type is str else "N"}
        if setting.type is bool:
            how = {"action": BooleanOptionalAction}
        elif setting.type is date:
            how = {"metavar": "DATE"}
        elif setting.many and setting.type is str:
            how["action"] = "append"
        elif isinstance(setting.type, EnumType):
            how = {"choices": list(map(str, setting.type)), "nargs": "+" if setting.many else None}
        stated = type(setting.default) in (int, float) or isinstance(setting.default, StrEnum)
        default = f" Default: {setting.default}." if stated and "Default" not in setting.description else ""
        text = f"{setting.title}. {setting.description}{default}"
        parser.add_argument(
            f"--{setting.name.replace('_', '-')}", help=text, required=setting.name in required, **how
        )


def given_settings(options: dict[str, Any], described: type[Settings]) -> dict[str, Any]:
    given = {name: options[name] for name in described.model_fields if options[name] is not None}
    # A worker must find the same folder later, from wherever it was started. A server's names are its own.
    for name in ["base_model"] if "generator_url" in given else ["base_model", "generator_model"]:
        if given.get(name, TINY) != TINY and Path(given[name]).is_dir():
            given[name] = str(Path(given[name]).resolve())
    return given


class StepmarkCommand(BaseCommand):
    requires_system_checks = []
    suppressed_base_arguments = {
        "--version", "--verbosity", "--settings", "--pythonpath", "--traceback", "--no-color", "--force-color"
    }  # fmt: skip
    keeps_running = False
    upgrades_database = False

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)

        def error(message: str) -> NoReturn:
            parser.exit(2, f"stepmark {subcommand}: {message}\n")

        parser.error = error  # type: ignore[method-assign]
        return parser

    def execute(self, *args: Any, **options: Any) -> None:
        # Standard error is for a mistake. The audit log has what would be logged here.
        if not self.keeps_running:
            logging.getLogger("annotation").setLevel(logging.WARNING)
        try:
            database.prepare(self.upgrades_database)
            super().execute(*args, **options)
        except Refusal as refusal:
            sys.exit(f"stepmark: {refusal}")
        except OperationalError as error:
            cause = disk.explain(error) or f"The database did not answer: {str(error).splitlines()[0]}"
            sys.exit(f"stepmark: {cause}")
        except KeyboardInterrupt:
            sys.exit("stepmark: Cancelled.")
        except BrokenPipeError:
            # The reader, such as `head`, has all that it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            sys.exit(f"stepmark: {disk.explain(error) or error}")


class ResultCommand(StepmarkCommand):
    """A command whose result is one JSON object or a few lines."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--json", action="store_true", help="print the result as one JSON object")

    def run(self, options: dict[str, Any], progress: Progress) -> dict[str, Any]:
        """Do the work. What is logged to `progress` is the answer for people."""
        raise NotImplementedError

    def handle(self, *args: Any, **options: Any) -> None:
        with terminal_progress() as progress:
            result = self.run(options, progress)
        write: Callable[[str], None] = self.stdout.write
        for line in [json.dumps(result)] if options["json"] else progress.lines:
            write(line)


class ProjectCommand(ResultCommand):
    """A command about one project."""

    without_a_project = ""

    def add_arguments(self, parser: CommandParser) -> None:
        default = f"; default, {self.without_a_project}" if self.without_a_project else ""
        parser.add_argument(
            "--project", required=not default, metavar="P", help=f"the project's name{default}"
        )
        super().add_arguments(parser)


class ModelCommand(ProjectCommand):
    """A command that uses one model."""

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--model",
            metavar="M",
            help=(
                "an id, `imported`, `judges`, `judge:NAME`, a folder, "
                "or OWNER/NAME on the Hub; default, the promoted model"
            ),
        )
        parser.add_argument(
            "--model-url",
            metavar="URL",
            help="the root of vLLM or of serve-model, which knows the model as M",
        )
        parser.add_argument(
            "--step-marker",
            metavar="TEXT",
            default="",
            help=r"for someone else's PRM, the text after each step; \n is a newline",
        )

    def model(self, project: Project, options: dict[str, Any], progress: Progress) -> ModelVersion:
        name = options["model"] or ""
        is_ours = name in ("", ModelVersion.Origin.IMPORTED) or name.isdecimal() or judge_scores.is_name(name)
        if url := options["model_url"]:
            if options["step_marker"]:
                progress.log("Warning: the step marker is ignored, since the server's model has its own.")
            name = job_runner.run_inline(
                ADD_SERVED_MODEL, project, ServedModel(url=url, name=name), progress
            )["model"]
            project.refresh_from_db()
        elif not is_ours and ("/" in name or Path(name).is_dir()):
            external = ExternalModel.as_typed(name, options["step_marker"])
            name = job_runner.run_inline(ADD_MODEL, project, external, progress)["model"]
            project.refresh_from_db()
        return registry.find(project, name)

    def batch_options(
        self, project: Project, options: dict[str, Any], described: type[BatchSettings], progress: Progress
    ) -> dict[str, Any]:
        """The given options, with the model as an id. An empty value clears the model or the assignees."""
        given = given_settings(options, described)
        if options["model_url"]:
            given["model"] = self.model(project, options, progress).pk
        elif "model" in given:
            given["model"] = self.model(project, options, progress).pk if given["model"] else None
        if "assignees" in given:
            given["assignees"] = list(filter(None, given["assignees"]))
        return given
