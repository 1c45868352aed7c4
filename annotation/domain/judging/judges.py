"""A project's judges, and the versions of what each is asked."""

from typing import Any

from django.db import transaction
from django.db.models import Max, Sum
from django.utils import timezone

from annotation.domain.core import audit, generators, projects
from annotation.domain.core.errors import Conflict, NotFound
from annotation.domain.corpus import verdicts
from annotation.models import Judge, JudgeCall, Project, Rubric, User
from rewardmodel.core.errors import Refusal
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import storable
from rewardmodel.labelers.judge import JudgeSettings

TOKENS_PRICED = 1_000_000


class Terms(Settings, frozen=True):
    """What can change about a judge without changing its verdicts."""

    input_price: float | None = setting(
        None, "Price of a million input tokens", "In your own currency.", ge=0, le=10**9
    )
    output_price: float | None = setting(
        None, "Price of a million output tokens", "Thinking counts as output.", ge=0, le=10**9
    )
    in_panel: bool = setting(
        True, "Counts in the panel", "The panel picks batches and has verdicts accepted."
    )


def find(project: Project, name: str) -> Judge:
    if judge := project.judges.filter(name=storable(name.strip())).first():
        return judge
    known = ", ".join(project.judges.order_by("name").values_list("name", flat=True)[:20])
    raise NotFound(
        f"{project} has no judge {name!r:.80}. " + (f"It has: {known}." if known else "Add one first.")
    )


def rubric(judge: Judge) -> Rubric | None:
    """The version in force. None for a judge whose verdicts were only imported."""
    return judge.rubrics.exclude(version=None).order_by("version").last()


def settings_of(project: Project, name: str) -> JudgeSettings | None:
    judge = project.judges.filter(name=storable(name.strip())).first()
    current = rubric(judge) if judge else None
    return current.settings if current else None


@transaction.atomic
def save(project: Project, name: str, settings: JudgeSettings, by: User | None, new: bool = False) -> Rubric:
    """Add the judge, or give it these settings. Returns the version that is then in force."""
    generators.require_allowed(project, settings)
    name = storable(name.strip() or settings.generator_model[-verdicts.MAX_NAME :])
    if len(name) > verdicts.MAX_NAME:
        raise Refusal(f"A judge's name has at most {verdicts.MAX_NAME} characters.")
    projects.lock(project)
    judge, created = project.judges.get_or_create(name=name)
    if new and not created:
        raise Conflict(
            f"There is already a judge {name!r:.80}. Choose another name, or change it on its page."
        )
    current = rubric(judge)
    if current is None or not settings.asks_like(current.settings):
        # A draft that was tried keeps its calls, so that they are not paid for twice.
        current = _draft_like(judge, settings) or Rubric(judge=judge)
        current.version = judge.rubrics.aggregate(last=Max("version", default=0))["last"] + 1
        current.created_at = timezone.now()
        said = f"Added the judge {name}." if created else f"Gave the judge {name} its {current}."
        audit.record(project, by, audit.Kind.SETTINGS, said)
    current.stored_settings = settings.model_dump(mode="json")
    current.save()
    return current


@transaction.atomic
def draft(judge: Judge, settings: JudgeSettings) -> Rubric:
    """A rubric to try, which leaves the version in force as it is."""
    generators.require_allowed(judge.project, settings)
    current = rubric(judge)
    if current and current.settings == settings:
        return current
    tried = _draft_like(judge, settings) or Rubric(judge=judge)
    tried.stored_settings = settings.model_dump(mode="json")
    tried.save()
    return tried


def _draft_like(judge: Judge, settings: JudgeSettings) -> Rubric | None:
    return next((one for one in judge.rubrics.filter(version=None) if settings.asks_like(one.settings)), None)


def set_terms(judge: Judge, **changes: Any) -> None:
    terms = Terms(**{name: getattr(judge, name) for name in Terms.model_fields} | changes)
    vars(judge).update(terms.model_dump())
    judge.save(update_fields=list(Terms.model_fields))


def cost(judge: Judge, prompt_tokens: float, completion_tokens: float) -> float | None:
    """None while the judge has no price."""
    if judge.input_price is None and judge.output_price is None:
        return None
    spent = prompt_tokens * (judge.input_price or 0) + completion_tokens * (judge.output_price or 0)
    return spent / TOKENS_PRICED


def spending(judge: Judge) -> dict[str, Any]:
    """The tokens of all its calls, with trials and earlier versions, and their cost at today's price."""
    names = ("prompt_tokens", "completion_tokens")
    sums = JudgeCall.objects.filter(rubric__judge=judge).aggregate(*(Sum(name) for name in names))
    tokens = {name: sums[f"{name}__sum"] or 0 for name in names}
    return tokens | {"cost": cost(judge, **tokens)}
