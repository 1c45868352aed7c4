"""A project's labeling instructions. Each edit is a new version, and each label names the one it followed."""

from importlib.resources import files

from django.db import transaction

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict, NotFound
from annotation.models import Instructions, Lease, Membership, Project, prepared

BUILT_IN = {
    kind: files(__package__).joinpath("guidance", f"{kind}.md").read_text(encoding="utf-8")
    for kind in Project.Kind.values
}


def version(project: Project) -> int:
    latest = prepared.first(
        lambda pk: Instructions.objects.filter(project=pk).order_by("-version").values_list("version")[:1],
        project.pk,
    )
    return latest[0] if latest else 0


def text(project: Project, number: int) -> str:
    if number == 0:
        return BUILT_IN[project.first_instructions]
    if found := project.instructions.filter(version=number).first():
        return found.text
    raise NotFound(f"The instructions have no version {number}.")


@transaction.atomic
def edit(admin: Membership, new_text: str, based_on: int) -> int:
    project = admin.project
    projects.lock(project)
    latest = version(project)
    if latest != based_on:
        raise Conflict(f"Someone saved version {latest} while you were writing. Save again to replace it.")
    new_text = "\n".join(new_text.strip().splitlines())
    if new_text == text(project, latest).strip():
        return latest
    audit.record(project, admin.user, audit.Kind.SETTINGS, f"Saved version {latest + 1} of the instructions.")
    return project.instructions.create(version=latest + 1, text=new_text, author=admin.user).version


@transaction.atomic
def follow_kind(admin: Membership) -> bool:
    """Put the built-in text of the project's kind in place of another built-in one. Say if that was done."""
    project = admin.project
    projects.lock_with_members(project)
    latest = version(project)
    if text(project, latest).strip() not in map(str.strip, BUILT_IN.values()):
        return False
    # A task names the version that it followed, so from the first task on that text must stay.
    if latest or Lease.objects.filter(member__project=project).exists():
        edit(admin, BUILT_IN[project.kind], latest)
    else:
        project.first_instructions = project.kind
        project.save(update_fields=["first_instructions"])
    return True
