"""Which generators a project may call, and opening one. Keys stay in the worker's environment."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.conf import settings as site

from annotation.models import Job, Project
from rewardmodel.core.errors import Refusal
from rewardmodel.generators import prompts
from rewardmodel.generators.interface import Generator
from rewardmodel.generators.settings import GeneratorSettings
from rewardmodel.labelers.judge import JudgeSettings

HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def require_hub_name(name: str) -> None:
    """Refuse a name that is not of the Hub's form, since only commands may point at the server's folders."""
    if not HUB_NAME.fullmatch(name) or Path(name).exists():
        raise Refusal("Give a name such as EleutherAI/pythia-70m. Folders need the command.")


def servers() -> dict[str, str]:
    """The servers that the operator allows, each with the variable that holds its key, if it has one."""
    entries = (entry.strip().partition("=") for entry in site.SERVERS)
    return {url.rstrip("/"): variable for url, _, variable in entries if url}


def key(url: str) -> str:
    """The key of an allowed server, or nothing if it has none."""
    variable = servers().get(url)
    if variable and not os.environ.get(variable):
        raise Refusal(
            f"The key for {url} should be in {variable}, which is not set. Start Stepmark again with it."
        )
    return os.environ[variable].strip() if variable else ""


def _identity(settings: GeneratorSettings) -> str:
    return (settings.generator_url or "").rstrip("/") or settings.generator_model


def trust(project: Project, settings: GeneratorSettings) -> None:
    """A server or a folder that a command names is the operator's own, so the project may go on using it."""
    project.operators_generators = sorted({*project.operators_generators, _identity(settings)})
    project.save(update_fields=["operators_generators"])


def require_allowed(project: Project, settings: GeneratorSettings) -> None:
    if not isinstance(settings, JudgeSettings):
        prompts.examples(settings.examples)
    if _identity(settings) in project.operators_generators:
        return
    if not settings.generator_url:
        require_hub_name(settings.generator_model)
    elif _identity(settings) not in servers():
        raise Refusal(f"The operator has not allowed {settings.generator_url}. See STEPMARK_SERVERS.")


def of(project: Project) -> GeneratorSettings:
    """The one that last sampled. The loop and fresh candidates use it."""
    if not project.generator:
        raise Refusal(f"{project} has no generator yet. Sample some solutions first, or name one.")
    return GeneratorSettings(**project.generator)


def named(project: Project, given: dict[str, Any]) -> dict[str, Any]:
    """A command's settings, over those of the generator that last sampled unless they name another."""
    return given if "generator_model" in given else of(project).model_dump() | given


def lane(settings: GeneratorSettings) -> Job.Lane:
    return Job.Lane.SERVER if settings.generator_url else Job.Lane.MODEL


def start(
    project: Project,
    settings: GeneratorSettings,
    patient: bool = True,
    log: Callable[[str], None] = lambda note: None,
) -> Generator:
    """Open the generator. `log` is told of any parameter that its server refuses."""
    require_allowed(project, settings)
    # Both take seconds to import, and one brings in torch.
    if not settings.generator_url:
        from rewardmodel.network.generation import LocalModel

        return LocalModel(settings)
    from rewardmodel.generators.chat import RETRIES, ChatServer

    return ChatServer(settings, key(_identity(settings)), RETRIES if patient else 1, log)
