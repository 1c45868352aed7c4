"""Who may do what. Pages and the API both ask here."""

from uuid import UUID

from annotation.domain.core.errors import Forbidden, NotFound
from annotation.domain.core.projects import require_not_archived, slug_of
from annotation.models import Lease, Membership, Role, User, prepared


def has_role(member: Membership, role: Role) -> bool:
    return Role.values.index(member.role) >= Role.values.index(role)


def membership(user: User, project: str, role: Role, writing: bool = False) -> Membership:
    """The user's membership, if it reaches `role`. An outsider is not told that the project exists.

    `writing` says that the request would change the project, which an archived one refuses.
    """
    member = prepared.first(
        lambda user, slug: Membership.objects.select_related("project").filter(
            user=user, project__slug=slug, active=True
        ),
        user.pk,
        slug_of(project),
    )
    if member is None:
        raise NotFound("There is no such project, or you are not one of its members.")
    if not has_role(member, role):
        raise Forbidden(f"This needs the {role} role, and yours is {member.role}.")
    if writing:
        require_not_archived(member.project)
    member.user = user
    return member


def own_lease(user: User, lease_id: UUID) -> Lease:
    lease = prepared.first(
        lambda user, pk: Lease.objects.select_related(
            "member__project", "task__batch", "task__problem", "task__solution"
        ).filter(pk=pk, member__user=user, member__active=True),
        user.pk,
        lease_id,
    )
    if lease is None:
        raise NotFound("You have no such lease.")
    lease.member.user = user
    return lease


def may_create_projects(user: User) -> bool:
    """An admin who deleted their only project must be able to start again."""
    is_admin = user.memberships.filter(role=Role.ADMIN, active=True).exists()
    return user.is_superuser or is_admin or user.deleted_projects.exists()


def may_reset_password(admin: User, user: User) -> bool:
    """A password opens all of someone's projects, so the admin must run every one of them."""
    run = admin.memberships.filter(role=Role.ADMIN, active=True).values("project")
    theirs = user.memberships.filter(project__deletion=None)
    return not user.is_superuser and not theirs.exclude(project__in=run).exists()
