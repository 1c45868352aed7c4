"""Whether a labeler may work: screening first, and a pause when hidden gold falls below the bar.

Researchers and admins can see the gold answers, so neither applies to them.
"""

from django.db.models import QuerySet

from annotation.domain.labeling import gold
from annotation.models import Annotation, Gold, Membership, Project, Role, Task

# A long good record must not hide a recent slump.
RECENT_GOLD = 30


def is_screening(task: Task) -> bool:
    return task.batch_id is None


def screening_questions(project: Project) -> int:
    return gold.in_use(project)[Gold.Use.SCREENING]


def screening_is_on(project: Project) -> bool:
    """Only once there are enough questions, so that nobody is judged on the first one an admin adds."""
    return screening_questions(project) >= project.screening_size


def must_screen(member: Membership) -> bool:
    pending = member.role == Role.LABELER and member.screening == Membership.Screening.PENDING
    return pending and screening_is_on(member.project)


def failed_screening(member: Membership) -> bool:
    return member.role == Role.LABELER and member.screening == Membership.Screening.FAILED


def screening_answers(member: Membership) -> QuerySet[Annotation]:
    return member.annotations.filter(kind=Annotation.Kind.SCREENING).order_by("pk")


def gold_answers(member: Membership) -> QuerySet[Annotation]:
    """Hidden gold answers that say something about the labeler."""
    return member.annotations.filter(kind=Annotation.Kind.GOLD, superseded=False, gold_agrees__isnull=False)


def next_screening_task(member: Membership) -> Task | None:
    if not must_screen(member):
        return None
    # The admin may have shortened the screening since the last answer.
    _judge_screening(member)
    if member.screening != Membership.Screening.PENDING:
        return None
    task = gold.unseen_task(member, Gold.Use.SCREENING)
    if task is None:
        _judge_screening(member, finished=True)
    return task


def _meets_bar(project: Project, marks: list[bool | None]) -> bool:
    return 100 * marks.count(True) >= project.pass_percent * len(marks)


def _judge_screening(member: Membership, finished: bool = False) -> None:
    marks = list(screening_answers(member).values_list("gold_agrees", flat=True))
    if finished or len(marks) >= member.project.screening_size:
        passed = _meets_bar(member.project, marks)
        member.screening = Membership.Screening.PASSED if passed else Membership.Screening.FAILED
        member.save(update_fields=["screening"])


def update(member: Membership) -> None:
    """After a gold or screening answer."""
    if must_screen(member):
        _judge_screening(member)
    answers = gold_answers(member)
    if member.resumed_at:
        answers = answers.filter(lease__created_at__gt=member.resumed_at)
    enough = member.project.gold_before_pause
    marks = list(answers.order_by("-pk").values_list("gold_agrees", flat=True)[: max(RECENT_GOLD, enough)])
    if member.role == Role.LABELER and len(marks) >= enough and not _meets_bar(member.project, marks):
        member.paused = True
        member.save(update_fields=["paused"])
