"""Adding people to a project, and changing what they may do."""

import hashlib
import secrets
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import NotFound
from annotation.domain.corpus import acceptances
from annotation.domain.labeling import leasing, standing
from annotation.domain.people import passwords, tokens
from annotation.models import Invitation, Membership, Project, Role, User
from rewardmodel.core.errors import Refusal

INVITATION_LIFE = timedelta(days=7)


def _record(project: Project, by: User | None, text: str) -> None:
    audit.record(project, by, audit.Kind.TEAM, text)


@transaction.atomic
def add_user(name: str, project: Project, role: Role | None) -> tuple[Membership, str | None]:
    """Add a user to a project, and return the membership and, for a new user, their password.

    Without a role, a member keeps theirs and a newcomer becomes a labeler.
    """
    user, password = User.objects.filter(username=name).first(), None
    if user is None:
        user = User(username=name)
        try:
            user.clean_fields(exclude=["password"])
        except ValidationError as error:
            raise Refusal(f"{name!r} cannot be a user name. {error.messages[0]}") from None
        password = passwords.generate(user)
    member, joined = project.members.get_or_create(user=user, defaults={"role": role or Role.LABELER})
    if joined:
        _record(project, None, f"Added {user}, with the {member.role} role.")
    else:
        change(member, role, active=True)
    return member, password


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def invitation_line(note: str, role: str) -> str:
    """An invitation's line in the audit log."""
    return f"Invited {note or 'someone'}, with the {role} role."


@transaction.atomic
def invite(admin: Membership, role: Role, note: str = "") -> str:
    """Make an invitation, and return the token for its link, which works once."""
    token = secrets.token_urlsafe(24)
    expires_at = timezone.now() + INVITATION_LIFE
    admin.project.invitations.create(
        role=role, note=note, token_hash=_hash(token), created_by=admin.user, expires_at=expires_at
    )
    _record(admin.project, admin.user, invitation_line(note, role))
    return token


def open_invitations() -> QuerySet[Invitation]:
    return Invitation.objects.filter(accepted_by=None, expires_at__gt=timezone.now())


def invitation(token: str, lock: bool = False) -> Invitation:
    matching = open_invitations().filter(token_hash=_hash(token))
    if found := (matching.select_for_update() if lock else matching).first():
        return found
    raise NotFound(
        "This invitation has been used, has expired or was withdrawn. "
        "If you have joined with it, sign in. Otherwise ask for a new link."
    )


def joined_with(token: str, user: User) -> Membership | None:
    """The membership that this invitation gave the user, if they still have it."""
    used = Invitation.objects.filter(token_hash=_hash(token), accepted_by=user)
    return user.memberships.filter(active=True, project__in=used.values("project")).first()


def withdraw(invitations: QuerySet[Invitation]) -> None:
    invitations.filter(accepted_by=None).update(expires_at=timezone.now())


@transaction.atomic
def accept(token: str, user: User) -> Membership:
    """Join with the invited role. `user` is saved here if new, so that a dead link makes no account."""
    invited = invitation(token, lock=True)
    if user.pk is None:
        user.save()
    elif invited.project.members.filter(user=user, active=True).exists():
        raise Refusal(f"You are already in {invited.project}. The link still works for someone else.")
    invited.accepted_by = user
    invited.save(update_fields=["accepted_by"])
    _record(invited.project, user, f"Joined with the {invited.role} role, invited by {invited.created_by}.")
    return invited.project.members.update_or_create(
        user=user, defaults={"role": invited.role, "active": True}
    )[0]


@transaction.atomic
def change(
    member: Membership, role: Role | None = None, active: bool | None = None, by: User | None = None
) -> None:
    project = member.project
    projects.lock(project)
    member.refresh_from_db(fields=["role", "active"])
    if active and not member.user.is_active:
        raise Refusal("This person has been erased. Invite them again, to make a new account.")
    if role and role != member.role:
        _record(project, by, f"Changed the role of {member} from {member.role} to {role}.")
    if active is not None and active != member.active:
        _record(project, by, f"{'Reactivated' if active else 'Deactivated'} {member}.")
    admins = project.members.filter(role=Role.ADMIN, active=True)
    had_one = admins.exists()
    member.role = role or member.role
    member.active = member.active if active is None else active
    member.save(update_fields=["role", "active"])
    if had_one and not admins.exists():
        raise Refusal("A project needs an admin. Make someone else one first.")
    if active is False:
        leasing.release(member)
        tokens.of(member.user).delete()
        User.objects.filter(pk=member.user_id).update(sign_outs=F("sign_outs") + 1)
    if not member.active or member.role != Role.ADMIN:
        # Otherwise they could use one of their own invitations to get back in.
        withdraw(project.invitations.filter(created_by=member.user_id))


@transaction.atomic
def exclude_labels(member: Membership, excluded: bool, by: User | None = None) -> None:
    """Keep someone's labels out of training and exports, or let them back. Nothing is deleted.

    Those that a reviewer accepted stay in, and solutions that nobody else labelled return to the pool.
    """
    if excluded and acceptances.rests_on_member(member):
        acceptances.withdraw(member.project, by)
    member.labels_excluded = excluded
    member.save(update_fields=["labels_excluded"])
    _record(member.project, by, f"{'Excluded' if excluded else 'Counted again'} the labels of {member}.")


@transaction.atomic
def pause(member: Membership, by: User | None = None) -> None:
    member.paused, member.paused_by_gold = True, False
    member.save(update_fields=["paused", "paused_by_gold"])
    _record(member.project, by, f"Paused {member}.")


@transaction.atomic
def let_in(member: Membership, by: User | None = None) -> None:
    """An admin's decision to let someone work, though they were paused or did not pass the screening."""
    if member.screening == Membership.Screening.FAILED or standing.must_screen(member):
        member.screening = Membership.Screening.PASSED
    member.paused, member.paused_by_gold, member.resumed_at = False, False, timezone.now()
    member.save(update_fields=["screening", "paused", "paused_by_gold", "resumed_at"])
    _record(member.project, by, f"Let {member} label.")
