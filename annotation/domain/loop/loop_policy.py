"""A project's policy for the loop, and the loop's switch."""

from enum import StrEnum
from typing import Any

from django.db import transaction
from django.utils import timezone

from annotation.domain.core import announcements, audit, projects
from annotation.domain.labeling.batch_settings import DEFAULT_SIZE, BatchSettings
from annotation.domain.learning import training
from annotation.domain.loop import batch_selection, workload
from annotation.models import Project, User
from rewardmodel.core.settings import setting
from rewardmodel.selection.strategies import Strategy


class Trigger(StrEnum):
    BATCH = "batch"
    LABELS = "labels"
    MANUAL = "manual"


class Policy(BatchSettings, frozen=True):
    """The options of the loop's batches, and when it samples, retrains and stops."""

    size: int = BatchSettings.with_default("size", DEFAULT_SIZE)
    strategy: Strategy = BatchSettings.with_default("strategy", Strategy.HALF_UNIFORM)
    retrain: Trigger = setting(
        Trigger.BATCH,
        "Retrain after",
        "Each batch that is nearly done, a number of new labels, or only by hand.",
    )
    new_labels: int = setting(200, "New labels", "How many it takes, where that is the trigger.", ge=1)
    nearly_done: int = setting(
        80, "Nearly done, in per cent", "The next batch is prepared from here on.", ge=1, le=100
    )
    samples: int = setting(
        4,
        "Samples to add for each problem",
        "When the pool holds less than two batches, from the generator that last sampled. 0 never samples.",
        ge=0,
        le=1000,
    )
    generations: int | None = setting(10, "Stop after this batch", "Its number. Empty for no limit.", ge=1)
    label_budget: int | None = setting(
        None, "Stop at this many labels", "Over all of the project's batches.", ge=1
    )
    base_model: str | None = setting(
        None,
        "Base model",
        "For the first model. Later ones use the settings of the newest PRM.",
        max_length=200,
    )


def policy_of(project: Project) -> Policy:
    return Policy(**project.policy).or_mode(project.default_mode)


@transaction.atomic
def save_policy(project: Project, policy: Policy, by_operator: bool = False, by: User | None = None) -> None:
    """Store the policy, and leave the loop on or off as it is."""
    projects.require_not_archived(project)
    if not by_operator:
        training.require_allowed(project, policy.base_model)
    batch_selection.check(project, policy)
    before, project.policy = policy_of(project).model_dump(mode="json"), policy.model_dump(mode="json")
    changes = [
        f"{about.title}: from {projects.in_words(before[about.name])} to {projects.in_words(new)}."
        for about in Policy.described()
        if (new := project.policy[about.name]) != before[about.name]
    ]
    if changes:
        audit.record(project, by, audit.Kind.SETTINGS, " ".join(["Changed the loop's policy.", *changes]))
    project.save(update_fields=["policy"])


def start_loop(project: Project, policy: Policy, by_operator: bool = False, by: User | None = None) -> None:
    save_policy(project, policy, by_operator, by)
    project.loop_since, project.loop_note = timezone.now(), ""
    project.save(update_fields=["loop_since", "loop_note"])


@transaction.atomic
def stop_loop(project: Project, note: str = "It was stopped by hand.") -> None:
    """Start no further job. Those that are under way go on, and so does labeling."""
    if project.loop_since:
        announcements.loop_stopped(project, note)
    project.loop_since, project.loop_note = None, note
    project.save(update_fields=["loop_since", "loop_note"])


def loop_state(project: Project) -> dict[str, Any]:
    return {
        "on": bool(project.loop_since),
        "note": project.loop_note,
        "warning": workload.of(project).warning if project.loop_since else "",
        "policy": policy_of(project).model_dump(mode="json"),
    }
