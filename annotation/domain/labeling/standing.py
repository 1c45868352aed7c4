"""Whether a labeler may work: screening first, and a pause when hidden gold falls below the bar.

Researchers and admins can see the gold answers, so neither applies to them.
"""

from django.db.models import Q, QuerySet

from annotation.domain.core import audit
from annotation.domain.corpus import annotations
from annotation.domain.labeling import gold_tasks
from annotation.models import Annotation, Gold, Lease, Membership, Project, Role, Task, User

# A long good record must not hide a recent slump.
RECENT_GOLD = 30
# An answer to a problem that a reviewer found to be bad says nothing about the labeler.
FAIR = ~annotations.ON_BAD_PROBLEM


def is_screening(task: Task) -> bool:
    return task.batch_id is None


def screening_length(project: Project) -> int:
    """How many screening questions a newcomer gets, which is 0 while screening is off.

    It starts once `screening_size` questions have been made, so that nobody is judged on the first one that
    an admin adds. Retiring some of them only shortens it.
    """
    askable = gold_tasks.in_use(project)[Gold.Use.SCREENING]
    started = askable and project.gold.filter(use=Gold.Use.SCREENING).count() >= project.screening_size
    return min(askable, project.screening_size) if started else 0


def screening_is_on(project: Project) -> bool:
    return screening_length(project) > 0


def must_screen(member: Membership) -> bool:
    pending = member.role == Role.LABELER and member.screening == Membership.Screening.PENDING
    return pending and screening_is_on(member.project)


def failed_screening(member: Membership) -> bool:
    return member.role == Role.LABELER and member.screening == Membership.Screening.FAILED


def barred(member: Membership) -> bool:
    """Whether the member gets no real tasks, for now."""
    return member.paused or failed_screening(member) or must_screen(member)


def screening_answers(member: Membership) -> QuerySet[Annotation]:
    return member.annotations.filter(FAIR, kind=Annotation.Kind.SCREENING).order_by("pk")


def gold_answers(member: Membership) -> QuerySet[Annotation]:
    """Hidden gold answers that are marked right or wrong."""
    answers = member.annotations.filter(FAIR, kind=Annotation.Kind.GOLD, superseded=False)
    return answers.filter(gold_agrees__isnull=False)


def passed_over(project: Project) -> QuerySet[Lease]:
    """The leases on hidden gold tasks that were skipped, given up, reported or only flagged."""
    questions = project.gold.filter(FAIR)
    unmarked = Annotation.objects.filter(solution__gold__in=questions, superseded=False, gold_agrees=None)
    stopped = unmarked.exclude(annotations.HAS_VERDICT)
    hidden = Lease.objects.filter(task__gold__in=questions, task__batch__isnull=False)
    return hidden.filter(Q(state=Lease.State.SKIPPED) | Q(pk__in=stopped.values("lease")))


def next_screening_task(member: Membership) -> Task | None:
    if not must_screen(member):
        return None
    # The admin may have shortened the screening since the last answer.
    judge_screening(member)
    if member.screening != Membership.Screening.PENDING:
        return None
    task = gold_tasks.screening_task(member)
    if task is None:
        judge_screening(member, finished=True)
    return task


def _meets_bar(project: Project, marks: list[bool | None]) -> bool:
    return 100 * marks.count(True) >= project.pass_percent * len(marks)


def judge_screening(member: Membership, finished: bool = False) -> None:
    marks = list(screening_answers(member).values_list("gold_agrees", flat=True))
    if finished or len(marks) >= member.project.screening_size:
        passed = _meets_bar(member.project, marks)
        result = Membership.Screening.PASSED if passed else Membership.Screening.FAILED
        member.screening = result if marks else Membership.Screening.PENDING
        member.save(update_fields=["screening"])


def _reason_to_pause(member: Membership) -> str | None:
    project, since = member.project, member.resumed_at
    answers, unanswered = gold_answers(member), passed_over(project).filter(member=member)
    if since:
        answers = answers.filter(lease__created_at__gt=since)
        unanswered = unanswered.filter(created_at__gt=since)
    enough = project.gold_before_pause
    recent = max(RECENT_GOLD, enough)
    given = list(
        answers.order_by("-lease__created_at").values_list("lease__created_at", "gold_agrees")[:recent]
    )
    marks = [agrees for _, agrees in given]
    if len(marks) >= enough and not _meets_bar(project, marks):
        return f"{marks.count(True)} of their last {len(marks)} gold answers were right"

    # Honest labelers skip too, and should not have to guess instead, so this bar is a separate, lower one.
    passed = [(at, None) for at in unanswered.values_list("created_at", flat=True)]
    marks = [mark for _, mark in sorted([*given, *passed], key=lambda task: task[0])[-recent:]]
    if len(marks) >= enough and 2 * marks.count(None) > len(marks):
        return f"they skipped, gave up or reported {marks.count(None)} of their last {len(marks)} gold tasks"
    return None


def judge_gold(member: Membership, by: User | None = None) -> None:
    """Pause a labeler whose hidden gold is under the bar, or end such a pause if it no longer is."""
    reason = _reason_to_pause(member) if member.role == Role.LABELER else None
    if reason and not member.paused:
        text = f"Paused {member}: {reason}."
    elif member.paused_by_gold and not reason:
        text = f"Ended the pause of {member}, whose gold answers now meet the bar."
    else:
        return
    member.paused = member.paused_by_gold = bool(reason)
    member.save(update_fields=["paused", "paused_by_gold"])
    audit.record(member.project, by, audit.Kind.TEAM, text)


def judge_again(leases: QuerySet[Lease], by: User | None) -> None:
    """Judge the holders of gold tasks whose marks have changed. The caller has locked the members."""
    screened = set(leases.filter(task__batch=None).values_list("member", flat=True))
    checked = set(leases.exclude(task__batch=None).values_list("member", flat=True))
    for member in Membership.objects.filter(pk__in=screened | checked).select_related("project", "user"):
        before = member.screening
        # Once an admin has let someone in, that decision stands.
        if member.pk in screened and before != Membership.Screening.PENDING and not member.resumed_at:
            judge_screening(member, finished=True)
        if member.screening != before:
            text = f"The screening of {member} is now {member.screening}, as a question has changed."
            audit.record(member.project, by, audit.Kind.TEAM, text)
        if member.pk in checked:
            judge_gold(member, by)
