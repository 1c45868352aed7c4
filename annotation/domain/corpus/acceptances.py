"""Withdrawing accepted verdicts, and the changes after which their error bound no longer holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotation.domain.core import audit, projects
from annotation.domain.corpus import verdicts
from annotation.models import Acceptance, Import, Membership, Project, Solution, User


@transaction.atomic
def withdraw(project: Project, by: User | None) -> int:
    """Return the accepted solutions to the pool, and say how many. The verdicts themselves stay."""
    projects.lock(project)
    count = verdicts.accepted(project).count()
    if project.acceptances.filter(withdrawn_at=None).update(withdrawn_at=timezone.now()):
        audit.record(project, by, audit.Kind.RULING, f"Withdrew the accepted verdicts: {count:,}.")
    return count


def rests_on_member(member: Membership) -> bool:
    """Whether the bound on the verdicts in force rests on any of the member's labels."""
    project = member.project
    if (made := verdicts.acceptance(project)) is None:
        return False
    theirs = verdicts.audit_labels(project).filter(member=member, created_at__lte=made.created_at)
    return theirs.filter(solution__in=verdicts.of(project, made.judges).values("solution")).exists()


def rests_on_import(origin: Import) -> bool:
    """Whether the verdicts in force were accepted on evidence that the import is part of."""
    made = verdicts.acceptance(origin.project)
    if made is None or made.created_at < origin.created_at:
        return False
    judged = verdicts.of(origin.project, made.judges)
    labelled = origin.annotations.values("solution")
    theirs = Q(solution__origin=origin) | Q(solution__origin=None, solution__problem__origin=origin)
    return judged.filter(theirs).exists() or judged.filter(solution__in=labelled).exists()


class _Finding(IntEnum):
    """What the audit says of the panel's verdict on one solution, from worst to best."""

    WRONG = 0
    UNKNOWN = 1
    RIGHT = 2


@contextmanager
def withdrawn_if_undermined(solution: Solution, by: User | None) -> Iterator[None]:
    """Withdraw the accepted verdicts if the block turns this solution's audit label against the panel."""
    made = verdicts.acceptance(solution.project)
    if made and not verdicts.uniform_labels().filter(solution=solution, created_at__lte=made.created_at):
        made = None
    before = _finding(made, solution)
    yield
    if _finding(made, solution) < before:
        withdraw(solution.project, by)


def _finding(made: Acceptance | None, solution: Solution) -> _Finding:
    if made is None:
        return _Finding.UNKNOWN
    cast = verdicts.ballots(verdicts.of(solution.project, made.judges).filter(solution=solution))
    truth = verdicts.by_people(solution.project).filter(solution=solution).first()
    if not (cast and truth):
        return _Finding.UNKNOWN
    agrees = verdicts.combined(cast[solution.pk], made.judges).first_error == truth.first_error
    return _Finding.RIGHT if agrees else _Finding.WRONG
