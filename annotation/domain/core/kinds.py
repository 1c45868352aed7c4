"""A project's kind, which gives it its first instructions, tutorial, mode, grader and tags."""

from collections.abc import Collection, Iterable
from typing import Any

from annotation.models import Lease, Project, Solution
from annotation.models.projects import maths_tags
from rewardmodel.core.records import Mode
from rewardmodel.labels.tags import MAX_TAGS, clean_tags

Kind = Project.Kind
TAGS = {
    Kind.MATHS: maths_tags(),
    Kind.AGENT: [
        "wrong tool",
        "wrong arguments",
        "misread result",
        "invented fact",
        "broke a rule",
        "ignored the user",
        "stopped early",
    ],
    Kind.GENERAL: ["invented fact", "logic", "arithmetic", "misread question", "unsupported", "off topic"],
}


def settings_of(kind: str) -> dict[str, Any]:
    """The settings that go with a kind. Each can be changed by itself."""
    return {
        "kind": kind,
        "tutorial": kind,
        # Agents recover from errors, so what follows one is worth rating.
        "default_mode": (Mode.EVERY_STEP if kind == Kind.AGENT else Mode.PHASE_2).value,
        "grades_answers": kind == Kind.MATHS,
        "tags": list(TAGS[Kind(kind)]),
    }


def start_as(project: Project, kind: str, keep: Collection[str] = ()) -> None:
    """Give a project that has had no task all that its kind starts with, but for the fields to `keep`."""
    values = settings_of(kind) | {"first_instructions": kind}
    for name in keep:
        del values[name]
    Project.objects.filter(pk=project.pk).update(**values)
    project.refresh_from_db(fields=list(values))


def suit_conversations(project: Project) -> bool:
    """Make an empty maths project an agent one, as its first import holds conversations. Say if it did."""
    used = Solution.objects.of(project).exists() or Lease.objects.filter(member__project=project).exists()
    if project.kind != Kind.MATHS or used:
        return False
    # What an admin has already changed stays.
    changed = [name for name, value in settings_of(Kind.MATHS).items() if getattr(project, name) != value]
    start_as(project, Kind.AGENT, keep=changed)
    return True


def adopt_tags(project: Project, names: Iterable[str]) -> list[str]:
    """Add imported tags to the project's list while it has room, and return those that were added."""
    project.refresh_from_db(fields=["tags"])
    added = clean_tags([*project.tags, *names])[len(project.tags) : MAX_TAGS]
    if added:
        project.tags += added
        project.save(update_fields=["tags"])
    return added
