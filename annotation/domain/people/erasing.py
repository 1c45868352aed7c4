"""Erasing a person. Their row stays under its random id, so that their labels do."""

import re
from collections.abc import Iterator
from typing import Any

from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import F, QuerySet

from annotation.domain.core import audit, permissions, projects
from annotation.domain.core.errors import Conflict, Forbidden, NotFound
from annotation.domain.people import team, tokens
from annotation.models import Annotation, Delivery, Identity, Invitation, Project, Role, User

# The settings of jobs and of the loop that hold user names.
NAME_KEYS = ("assignees", "labeler")


def erased_name(user: User) -> str:
    return f"erased-{user.pseudonym.hex[:12]}"


def is_erased(user: User) -> bool:
    return user.username == erased_name(user)


def find(name: str) -> User:
    if user := User.objects.filter(username=name).first():
        return user
    raise NotFound(f"There is no user {name!r}.")


def projects_of(user: User) -> QuerySet[Project]:
    return projects.existing().filter(members__user=user).order_by("pk")


def labels_of(user: User) -> int:
    return Annotation.objects.filter(member__in=user.memberships.all(), superseded=False).count()


def obstacles(user: User, by: User | None) -> Iterator[Conflict | Forbidden]:
    """Yield each reason why `by`, or with None the operator, cannot erase the user."""
    if is_erased(user):
        yield Conflict("This person has been erased already.")
    elif by == user:
        yield Conflict("You cannot erase yourself. Another admin can, or the server's operator.")
    elif by and not permissions.may_reset_password(by, user):
        yield Forbidden(
            f"{user} is also in a project that you do not run. "
            "The server's operator can use `stepmark erase-user`."
        )
    for project in projects_of(user):
        admins = project.members.filter(role=Role.ADMIN, active=True)
        if list(admins.values_list("user", flat=True)) == [user.pk]:
            yield Conflict(f"{user} is the only admin of {project}. Make someone else one first.")


def require_erasable(user: User, by: User | None) -> None:
    for obstacle in obstacles(user, by):
        raise obstacle


@transaction.atomic
def erase(user: User, by: User | None) -> None:
    for project in projects_of(user):
        projects.lock(project)
    user.refresh_from_db()
    require_erasable(user, by)
    for member in user.memberships.filter(project__in=projects_of(user)).order_by("project"):
        team.change(member, active=False, by=by)
        _rename_in(member.project, user)
        text = f"Erased a person, whose labels stay under {erased_name(user)}."
        audit.record(member.project, by, audit.Kind.TEAM, text)
    _end_sign_ins(user)
    user.set_unusable_password()
    User.objects.filter(pk=user.pk).update(
        username=erased_name(user),
        password=user.password,
        first_name="",
        last_name="",
        email="",
        last_login=None,
        is_active=False,
        is_staff=False,
        is_superuser=False,
        sign_outs=F("sign_outs") + 1,
    )
    user.refresh_from_db()


def _end_sign_ins(user: User) -> None:
    tokens.of(user).delete()
    Identity.objects.filter(user=user).delete()
    for table in (AccessAttempt, AccessFailureLog, AccessLog):
        table.objects.filter(username__iexact=user.username).delete()
    theirs = [s.pk for s in Session.objects.all() if s.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()


def _mentions(name: str) -> re.Pattern[str]:
    """Match the name as a whole: not `ann` in `joann` or `ann.lee`, nor `admin` in "the admin role"."""
    whole = rf"(?<![\w@+.-]){re.escape(name)}(?![\w@+-]|\.\w)"
    return re.compile(rf"(?<! from ){whole}(?! role)(?<! to {name})" if name in Role.values else whole)


def _rename_in(project: Project, user: User) -> None:
    """Replace the name wherever the project has it as text."""
    name, new, mentions = user.username, erased_name(user), _mentions(user.username)

    def renamed(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {inner: renamed(item, inner) for inner, item in value.items()}
        if isinstance(value, list):
            return [renamed(item, key) for item in value]
        return new if key in NAME_KEYS and value == name else value

    def rewrite(rows: QuerySet[Any], texts: tuple[str, ...] = (), documents: tuple[str, ...] = ()) -> None:
        for field in (*texts, *documents):
            for pk, old in list(rows.filter(**{f"{field}__contains": name}).values_list("pk", field)):
                if (value := mentions.sub(new, old) if field in texts else renamed(old)) != old:
                    rows.filter(pk=pk).update(**{field: value})

    # An invitation's note is often the person's full name.
    accepted = Invitation.objects.filter(project=project, accepted_by=user)
    for note, role in list(accepted.exclude(note="").values_list("note", "role")):
        project.events.filter(text=team.invitation_line(note, role)).update(
            text=team.invitation_line(new, role)
        )
    accepted.update(note="")
    rewrite(project.events.exclude(kind=audit.Kind.PROMOTION), ("text",))
    rewrite(project.jobs.all(), ("error", "idle_reason"), ("parameters", "result"))
    rewrite(Project.objects.filter(pk=project.pk), ("loop_note",), ("policy",))
    for invitation in project.invitations.filter(note__contains=name):
        if mentions.search(invitation.note):
            project.invitations.filter(pk=invitation.pk).update(note="")
    for delivery in Delivery.objects.filter(webhook__project=project, payload__contains=name):
        data = delivery.payload["data"]
        data |= {key: mentions.sub(new, data[key]) for key in ("text", "error", "reason") if key in data}
        delivery.save(update_fields=["payload"])
