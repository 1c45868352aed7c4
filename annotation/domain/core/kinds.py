"""A project's kind, which gives it its first instructions, tutorial, mode, grader and tags."""

from collections.abc import Iterable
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
    """The fields that a project of this kind starts with."""
    return {
        "kind": kind,
        "first_instructions": kind,
        "tutorial": kind,
        # Agents recover from errors, so what follows one is worth rating.
        "default_mode": (Mode.EVERY_STEP if kind == Kind.AGENT else Mode.PHASE_2).value,
        "grades_answers": kind == Kind.MATHS,
        "tags": list(TAGS[Kind(kind)]),
    }


def suit_conversations(project: Project) -> bool:
    """Make an empty maths project an agent one, as its first import holds conversations. Say if it did."""
    used = Solution.objects.of(project).exists() or Lease.objects.filter(member__project=project).exists()
    if project.kind != Kind.MATHS or used:
        return False
    values = settings_of(Kind.AGENT)
    if project.tags not in ([], TAGS[Kind.MATHS]):
        del values["tags"]
    Project.objects.filter(pk=project.pk).update(**values)
    project.refresh_from_db(fields=list(values))
    return True


def adopt_tags(project: Project, names: Iterable[str]) -> list[str]:
    """Add imported tags to the project's list while it has room, and return those that were added."""
    project.refresh_from_db(fields=["tags"])
    added = clean_tags([*project.tags, *names])[len(project.tags) : MAX_TAGS]
    if added:
        project.tags += added
        project.save(update_fields=["tags"])
    return added
