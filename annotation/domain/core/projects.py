"""Finding, making and locking projects."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils.text import slugify

from annotation.domain.core import audit
from annotation.domain.core.errors import Conflict, NotFound
from annotation.models import Membership, Project, Role, User
from rewardmodel.core.errors import Refusal

MAX_NAME = 80


def slug_of(name: str) -> str:
    return slugify(name.replace(".", "-"), allow_unicode=True)


def find(name: str) -> Project:
    project = Project.objects.filter(slug=slug_of(name)).first()
    if project is None:
        known = ", ".join(Project.objects.order_by("slug").values_list("slug", flat=True))
        hint = f"The projects are: {known}." if known else "Importing a file creates one."
        raise NotFound(f"There is no project {name!r}. {hint}")
    return project


def find_or_create(name: str) -> tuple[Project, bool]:
    slug = slug_of(name)
    if not slug or max(len(name), len(slug)) > MAX_NAME:
        raise Refusal(f"A project's name needs a letter or a digit, and at most {MAX_NAME} characters.")
    return Project.objects.get_or_create(slug=slug, defaults={"name": name.strip()})


@transaction.atomic
def create(name: str, admin: User) -> Project:
    project, created = find_or_create(name)
    if not created:
        raise Conflict("That name is taken. Choose another.")
    Membership.objects.create(project=project, user=admin, role=Role.ADMIN)
    audit.record(project, admin, audit.Kind.TEAM, "Created the project, with the admin role.")
    return project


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
