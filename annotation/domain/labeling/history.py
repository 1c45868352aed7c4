"""A labeler's own record of their tasks. It reads the same for a hidden gold task as for any other."""

from datetime import timedelta

from django.db.models import Count, Prefetch, Q, QuerySet
from django.utils import timezone

from annotation.models import Annotation, Lease, Membership

# A browser forgets a draft after this long.
RECOVERY_WINDOW = timedelta(days=30)


def finished(member: Membership) -> QuerySet[Lease]:
    """Submitted and skipped tasks, latest first. `labels` is a list of the current label, if there is one."""
    current = Annotation.objects.filter(superseded=False).defer("document", "header")
    return (
        member.leases.filter(state__in=[Lease.State.SUBMITTED, Lease.State.SKIPPED])
        .annotate(corrections=Count("annotations", filter=Q(annotations__superseded=True)))
        .prefetch_related("task__problem", Prefetch("annotations", current, to_attr="labels"))
        .order_by("-created_at", "pk")
    )


def lapsed(member: Membership) -> QuerySet[Lease]:
    """Recent tasks that left the labeler's hands unanswered. A browser may still hold ratings of them."""
    return (
        member.leases.filter(
            state=Lease.State.LAPSED,
            task__batch__isnull=False,
            created_at__gte=timezone.now() - RECOVERY_WINDOW,
        )
        .defer("fresh_paths", "requests")
        .order_by("-created_at")
    )
