"""Leaving an import with only the rows that go, and nothing else that points at them.

Unpublishing it then hides them all at once, and `unpublished.discard` deletes them at leisure.
"""

from collections import defaultdict
from typing import Any

from django.db.models import OuterRef, Subquery

from annotation.domain.corpus import import_journal as journal
from annotation.domain.labeling import standing
from annotation.domain.mending.undoing.plan import KEPT, Plan
from annotation.models import (
    Annotation,
    Batch,
    Gold,
    Import,
    ImportJournal,
    JudgeCall,
    Lease,
    Problem,
    Review,
    Slot,
    Solution,
    Task,
    User,
    bulk,
)
from annotation.models.chunks import with_ids


def remove(plan: Plan, by: User | None) -> Import | None:
    """Return the import that now holds what the admin chose to keep, if there is any of that."""
    _delete_work(plan)
    _promote_successors(plan)
    kept = _import_for_kept(plan)
    heirs: dict[Any, dict[int, int]] = {
        Problem: plan.problem_heirs,
        Solution: plan.solution_heirs,
        Annotation: plan.label_heirs,
    }
    for table, rows in heirs.items():
        by_heir = defaultdict(list)
        for pk, heir in rows.items():
            by_heir[kept.pk if kept and heir == KEPT else heir].append(pk)
        for heir, ids in by_heir.items():
            for some in with_ids(table, ids):
                some.update(origin=heir)
    _pass_on_journal(plan, kept)
    for samples in with_ids(Solution, plan.lost_samples):
        samples.update(origin=plan.origin)
    Review.objects.filter(upheld__origin=plan.origin).update(upheld=None)
    for member in plan.origin.project.members.filter(paused_by_gold=True) if plan.lost_labels else ():
        standing.judge_gold(member, by)
    return kept


def _delete_work(plan: Plan) -> None:
    lost = plan.lost_solutions
    with_rulings = Review.objects.filter(solution__project=plan.origin.project_id).values_list(
        "pk", "solution"
    )
    for rulings in with_ids(Review, [pk for pk, solution in with_rulings if solution in lost]):
        rulings.delete()

    leases: set[Any] = {label.lease for label in plan.lost_labels if label.lease}
    for some in with_ids(Lease, plan.lost_tasks, "task"):
        leases.update(some.values_list("pk", flat=True))
    # A lease's earlier versions go too. A machine's labels can be many, so they are only hidden for now.
    for labels in with_ids(Annotation, [label.pk for label in plan.lost_labels if not label.lease]):
        labels.update(origin=plan.origin)
    for labels in with_ids(Annotation, leases, "lease"):
        Slot.objects.filter(pk__in=labels.values("slot")).update(state=Slot.State.WITHDRAWN)
        Review.objects.filter(upheld__in=labels).update(upheld=None)
        labels.only("pk").delete()
    for some in with_ids(Lease, leases):
        held = some.filter(state=Lease.State.ACTIVE, slot=OuterRef("pk")).values("member")
        Slot.objects.filter(pk__in=some.values("slot"), holder__in=held).update(holder=None, held_until=None)
        some.delete()

    for tasks in with_ids(Task, plan.lost_tasks):
        # What is left on these slots is hidden gold, which only stood in for them.
        Lease.objects.filter(slot__task__in=tasks).update(slot=None)
        Slot.objects.filter(task__in=tasks).only("pk").delete()
        tasks.only("pk").delete()
    Batch.objects.filter(pk__in=set(plan.lost_tasks.values()) - {None}, tasks=None).delete()
    every_question = plan.origin.project.gold.values_list("solution", flat=True)
    for gold in with_ids(Gold, lost.intersection(every_question), "solution"):
        gold.delete()


def _promote_successors(plan: Plan) -> None:
    """Make each successor the original of its kind, with all that pointed at the one that goes."""
    for gold in with_ids(Gold, plan.imported_gold & plan.successors.keys(), "solution"):
        gold.filter(tasks=None).delete()
    relinked = []
    for originals in with_ids(Solution, plan.successors):
        Review.objects.filter(solution__in=originals, reviewer=None).delete()
        copies = Solution.objects.filter(duplicate_of__in=originals)
        for solution in (*originals.only("duplicate_of"), *copies.only("duplicate_of")):
            successor = plan.successors[solution.original_id]
            solution.duplicate_of_id = None if solution.pk == successor else successor
            relinked.append(solution)
    bulk.update(relinked, "duplicate_of")
    successor_of = Subquery(Solution.objects.filter(pk=OuterRef("solution")).values("duplicate_of"))
    tables: tuple[Any, ...] = (Annotation, Task, Gold, Review, JudgeCall)
    for table in tables:
        for rows in with_ids(table, plan.successors, "solution"):
            rows.update(solution=successor_of)


def _import_for_kept(plan: Plan) -> Import | None:
    """Kept rows get an import of their own, so that they keep their credit and can be undone later."""
    origin, counts = plan.origin, plan.staying().get(KEPT)
    if not counts:
        return None
    report = {
        "rows": origin.report.get("rows", 0),
        "skipped": 0,
        **counts,
        "notes": [],
        "kept_from": origin.pk,
    }
    name = origin.name if "kept_from" in origin.report else f"Kept from {origin}"[:255]
    kept = origin.project.imports.create(name=name, credit=origin.credit, published=True, report=report)
    ImportJournal.objects.create(origin=kept)
    return kept


def _pass_on_journal(plan: Plan, kept: Import | None) -> None:
    """Each heir learns which of the gold questions that it now has came in a file."""
    written = journal.of(plan.origin)
    heirs = ImportJournal.objects.filter(origin__in=[*plan.staying(), *([kept.pk] if kept else [])])
    for theirs in heirs if written and written.gold else ():
        theirs.gold = sorted({*theirs.gold, *(written.gold if written else ())})
        theirs.save(update_fields=["gold"])
