"""How many of the labels that open batches want can still come from the people who are there."""

from typing import NamedTuple

from django.db.models import Count, F, OuterRef, Q, Subquery, Sum
from django.db.models.functions import Coalesce, Greatest, Least

from annotation.models import Batch, Lease, Membership, Project, Role, Slot


class Workload(NamedTuple):
    attainable: int
    unattainable: int
    """Labels that nobody is left to give: everyone has labelled or skipped the task already."""
    unstaffed: int
    """Of the attainable ones, those of batches that have no labeler yet."""

    @property
    def warning(self) -> str:
        if self.unstaffed:
            return f"It waits for {self.unstaffed:,} labels, and no labeler is there to give them."
        if self.unattainable:
            return (
                f"It goes on without {self.unattainable:,} labels that no labeler is left to give. Each "
                "person labels a solution once, so add labelers, or ask for fewer labels for each solution."
            )
        return ""


def _staff(batch: Batch) -> list[int]:
    """The ids of the members who are expected to label the batch."""
    members = batch.project.members.filter(active=True, paused=False).exclude(
        role=Role.LABELER, screening=Membership.Screening.FAILED
    )
    if assignees := list(batch.assignees.values_list("pk", flat=True)):
        return list(members.filter(pk__in=assignees).values_list("pk", flat=True))
    # In a project without labelers, the admins and researchers who have taken tasks are its labelers.
    staff = members.filter(role=Role.LABELER) or members.exclude(leases=None)
    return [member.pk for member in staff]


def of(project: Project) -> Workload:
    slots = project.slots.filter(state=Slot.State.OPEN)
    wanted = dict(slots.values_list("batch").annotate(Count("pk")))
    attainable = unstaffed = 0
    for batch in project.batches.filter(pk__in=wanted):
        if not (staff := _staff(batch)):
            unstaffed += wanted[batch.pk]
            continue
        over = Q(state__in=[Lease.State.SUBMITTED, Lease.State.SKIPPED], member__in=staff)
        done = Lease.objects.filter(over, task=OuterRef("task")).values("task").annotate(people=Count("pk"))
        tasks = slots.filter(batch=batch).values("task")
        by_task = tasks.annotate(open=Count("pk"), done=Coalesce(Subquery(done.values("people")), 0))
        left = Greatest(Least(F("open"), len(staff) - F("done")), 0)
        attainable += by_task.aggregate(left=Sum(left, default=0))["left"]
    return Workload(attainable + unstaffed, sum(wanted.values()) - attainable - unstaffed, unstaffed)
