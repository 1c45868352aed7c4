"""Finding, making, renaming and locking projects."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils.text import slugify

from annotation.domain.core import audit, kinds
from annotation.domain.core.errors import Conflict, NotFound
from annotation.models import Membership, Project, Role, User
from rewardmodel.core.errors import Refusal

MAX_NAME = 80
TAKEN = "That name is taken. Choose another."


def slug_of(name: str) -> str:
    return slugify(name.replace(".", "-"), allow_unicode=True)


def existing() -> QuerySet[Project]:
    """Every project but those that are being deleted."""
    return Project.objects.filter(deletion=None)


def _named(name: str) -> list[Project]:
    """The projects that go by this name. A renamed one keeps its slug too, and a slug comes first."""
    slug = slug_of(name)
    ids = [pk for pk, *names in existing().values_list("pk", "slug", "name") if slug in map(slug_of, names)]
    return sorted(
        Project.objects.filter(pk__in=ids if slug else []),
        key=lambda project: (project.slug != slug, project.pk),
    )


def _require_valid(name: str) -> None:
    slug = slug_of(name)
    if not slug or max(len(name), len(slug)) > MAX_NAME:
        raise Refusal(f"A project's name needs a letter or a digit, and at most {MAX_NAME} characters.")


def require_free(name: str, project: Project) -> None:
    """Refuse a new name for the project if another has it, in any spelling."""
    _require_valid(name)
    if any(other != project for other in _named(name)):
        raise Conflict(TAKEN)


def require_not_archived(project: Project) -> None:
    if project.archived_at:
        raise Conflict(f"{project} is archived. An admin can take it out of the archive, under Settings.")


def find(name: str) -> Project:
    project = next(iter(_named(name)), None)
    if project is None:
        known = ", ".join(existing().order_by("slug").values_list("slug", flat=True))
        hint = f"The projects are: {known}." if known else "Importing a file creates one."
        raise NotFound(f"There is no project {name!r}. {hint}")
    return project


def find_or_create(name: str) -> tuple[Project, bool]:
    _require_valid(name)
    if found := _named(name):
        return found[0], False
    return Project.objects.get_or_create(slug=slug_of(name), defaults={"name": name.strip()})


@transaction.atomic
def create(name: str, admin: User, kind: str = Project.Kind.MATHS) -> Project:
    project, created = find_or_create(name)
    if not created:
        raise Conflict(TAKEN)
    kinds.start_as(project, kind)
    Membership.objects.create(project=project, user=admin, role=Role.ADMIN)
    audit.record(project, admin, audit.Kind.TEAM, "Created the project, with the admin role.")
    return project


@transaction.atomic
def change_settings(project: Project, values: Mapping[str, Any], titles: Mapping[str, str], by: User) -> None:
    """Store the settings that differ, and log each under its title."""
    if values.get("name", project.name) != project.name:
        # Every project's lock, or two renames at once could both take the name.
        list(Project.objects.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        require_free(values["name"], project)
    changed = [name for name, value in values.items() if value != getattr(project, name)]
    for name in changed:
        text = f"{titles[name]}: from {in_words(getattr(project, name))} to {in_words(values[name])}."
        audit.record(project, by, audit.Kind.SETTINGS, text)
        setattr(project, name, values[name])
    # Only these fields: a job may have promoted a model since the project was read.
    project.save(update_fields=changed)


def in_words(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(in_words, value)) or "none"
    return f"“{value}”" if isinstance(value, str) else str(value)


def lock(project: Project) -> None:
    """Until the transaction ends, hold off others who lock this project. Labeling takes no such lock."""
    Project.objects.select_for_update(no_key=True).only("pk").get(pk=project.pk)


def lock_with_members(project: Project) -> None:
    """Also hold off the project's labelers, since each of their requests first locks their own row."""
    lock(project)
    list(project.members.select_for_update(no_key=True).order_by("pk").values_list("pk"))


@contextmanager
def for_an_import(name: str) -> Iterator[Project]:
    """Find or create the project for an import. A new one is deleted again if nothing is imported."""
    project, created = find_or_create(name)
    try:
        yield project
    finally:
        if created:
            unused = Project.objects.filter(pk=project.pk, members=None, imports=None)
            unused.exclude(jobs__finished_at=None).delete()
