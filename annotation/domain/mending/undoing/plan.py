"""Which rows go when an import is undone, and which stay because something else needs them.

A row that a later file has too passes to that import, its heir. So undoing every import, in any order, leaves
nothing, and undoing one never takes away what another brought.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Min, Q, QuerySet

from annotation.domain.core.errors import NotFound
from annotation.domain.corpus import import_journal as journal
from annotation.domain.exchange import importing
from annotation.models import Annotation, Gold, Import, Lease, Project, Restatement, Review, Solution, Task

# The heir of the rows that the admin chooses to keep. An import is made for them.
KEPT = 0
PEOPLES_LABELS = "labels made here"
# A lease that lapsed can still be submitted, if the labeler had begun.
_BEGUN = Q(state__in=[Lease.State.ACTIVE, Lease.State.SUBMITTED]) | Q(
    state=Lease.State.LAPSED, draft__isnull=False
)


class LabelMadeHere(NamedTuple):
    pk: int
    solution: int
    source: str
    superseded: bool
    lease: int | None
    task_solution: int | None
    """In phase 1 a label is on the path that was chosen, which need not be its task's solution."""


def find(project: Project, number: int) -> Import:
    published = project.imports.filter(published=True)
    if origin := published.filter(pk=number).first():
        return origin
    known = ", ".join(f"{one.pk} ({one})" for one in published.order_by("-pk")[:10])
    hint = f" Its latest are {known}." if known else ""
    raise NotFound(f"{project} has no import {number}. It may have been undone already.{hint}")


def other_imports(origin: Import) -> list[int]:
    """The ids of the project's other imports, without those that only sent the same file again."""

    def is_a_repeat(other: Import) -> bool:
        if other.report.get("rows") != origin.report.get("rows") or any(
            map(other.report.get, importing.CHANGES)
        ):
            return False
        # It may have inherited some since.
        return not any(rows.exists() for rows in (other.problems, other.solutions, other.annotations))

    others = origin.project.imports.filter(published=True).exclude(pk=origin.pk)
    return [other.pk for other in others if not is_a_repeat(other)]


def _ids(rows: QuerySet[Any], field: str = "pk") -> set[int]:
    return set(rows.values_list(field, flat=True))


def _first_imports(rows: QuerySet[Any], field: str) -> dict[int, int]:
    """For each value of `field`, the earliest import among the rows."""
    return dict(rows.values_list(field).annotate(first=Min("origin")).order_by())


def _earliest(*claims: Iterable[tuple[int, int]]) -> dict[int, int]:
    heirs: dict[int, int] = {}
    for row, heir in (claim for some in claims for claim in some):
        heirs[row] = min(heir, heirs.get(row, heir))
    return heirs


class Plan:
    """It only reads. To act on one, make it under the lock of the project and its members.

    Attributes:
        problem_heirs: For each of the import's problems that stays, the import that it passes to. Likewise
            `solution_heirs` and `label_heirs`.
        successors: For each solution that goes but has a duplicate that stays, that duplicate. It takes over
            the labels and tasks.
        lost_problems: The problems that go. They take with them the solutions that were sampled here.
        lost_solutions: The solutions that go with no successor, and so take their labels and tasks with them.
    """

    def __init__(self, origin: Import, keep_work: bool, keep_trained: bool) -> None:
        self.origin, self.others = origin, other_imports(origin)
        self.own_problems = _ids(origin.problems.all())
        self.own_solutions: dict[int, int] = dict(origin.solutions.values_list("pk", "problem"))
        sampled = Solution.objects.filter(origin=None, problem__origin=origin)
        self.samples: dict[int, int] = dict(sampled.values_list("pk", "problem"))
        self._touched = Solution.objects.filter(
            Q(origin=origin) | Q(problem__in=origin.problems.values("pk"))
        ).values("pk")

        restated = Restatement.objects.filter(origin__in=self.others)
        # An entry with a `before` says that the file replaced this label, and not that it has it too.
        self.label_heirs = _first_imports(restated.filter(label__origin=origin, before=None), "label")
        self.solution_heirs = _first_imports(restated.filter(solution__origin=origin), "solution")
        labelled = self._labelled_by_later_files()
        worked_on = self._worked_on() if keep_work else set()

        self.problem_heirs = self._needed_problems(restated, labelled)
        kept = {self.own_solutions[pk] for pk in worked_on if pk in self.own_solutions}
        kept |= {*self.samples.values(), *self.corrected} if keep_work else set()
        kept |= self.pinned if keep_trained else set()
        self.problem_heirs = dict.fromkeys(kept & self.own_problems, KEPT) | self.problem_heirs
        self.lost_problems = self.own_problems - self.problem_heirs.keys()

        self.successors = self._successors()
        for pk, heir in (dict.fromkeys(worked_on, KEPT) | labelled).items():
            if pk in self.own_solutions and pk not in self.successors:
                self.solution_heirs.setdefault(pk, heir)
        self.lost_samples = {pk for pk, problem in self.samples.items() if problem in self.lost_problems}
        going = self.own_solutions.keys() - self.solution_heirs.keys()
        self.lost_solutions = (going - self.successors.keys()) | self.lost_samples
        self._keep_upheld_labels()

    def _labelled_by_later_files(self) -> dict[int, int]:
        later = Annotation.objects.filter(solution__origin=self.origin, origin__in=self.others)
        own = self.origin.annotations.values_list("pk", "solution") if self.label_heirs else ()
        inherited = ((solution, self.label_heirs[pk]) for pk, solution in own if pk in self.label_heirs)
        return _earliest(_first_imports(later, "solution").items(), inherited)

    def _needed_problems(self, restated: QuerySet[Restatement], labelled: dict[int, int]) -> dict[int, int]:
        # The first release's imports have no restatements, so their rows must speak for them.
        solutions = Solution.objects.filter(problem__origin=self.origin, origin__in=self.others)
        labels = Annotation.objects.filter(solution__problem__origin=self.origin, origin__in=self.others)
        staying = [*self.solution_heirs.items(), *labelled.items()]
        heirs = _earliest(
            _first_imports(restated.filter(problem__origin=self.origin), "problem").items(),
            _first_imports(solutions, "problem").items(),
            _first_imports(labels, "solution__problem").items(),
            ((self.own_solutions[pk], heir) for pk, heir in staying if pk in self.own_solutions),
        )
        return {pk: heir for pk, heir in heirs.items() if pk in self.own_problems}

    def _successors(self) -> dict[int, int]:
        copies = Solution.objects.of(self.origin.project).filter(duplicate_of__origin=self.origin)
        found: dict[int, int] = {}
        for pk, original, problem in copies.order_by("pk").values_list("pk", "duplicate_of", "problem"):
            stays = (
                pk in self.solution_heirs if pk in self.own_solutions else problem not in self.lost_problems
            )
            if stays and original and original not in self.solution_heirs:
                found.setdefault(original, pk)
        return found

    def _keep_upheld_labels(self) -> None:
        """A label that a reviewer accepted is the reviewer's word too, and lasts as long as its solution."""
        rulings = Review.objects.filter(
            upheld__origin=self.origin, upheld__standing=Annotation.Standing.UPHELD
        )
        for label, solution in rulings.values_list("upheld", "upheld__solution"):
            if solution not in self.lost_solutions:
                self.label_heirs.setdefault(label, KEPT)

    @cached_property
    def pinned(self) -> set[int]:
        """The import's problems that a model was trained or tuned on."""
        return _ids(self.origin.problems.filter(Q(trained_on=True) | Q(tuned_on=True)))

    @cached_property
    def corrected(self) -> set[int]:
        return _ids(self.origin.problems.filter(corrected__isnull=False))

    @cached_property
    def _labels_made_here(self) -> list[LabelMadeHere]:
        on_them = Q(solution__in=self._touched) | Q(lease__task__solution__in=self._touched)
        rows = Annotation.objects.filter(on_them, project=self.origin.project_id, origin=None)
        columns = ("pk", "solution", "source", "superseded", "lease", "lease__task__solution")
        return [LabelMadeHere(*row) for row in rows.values_list(*columns)]

    @cached_property
    def _gold(self) -> list[Gold]:
        return list(Gold.objects.filter(project=self.origin.project_id, solution__in=self._touched))

    @cached_property
    def imported_gold(self) -> set[int]:
        """The solutions whose gold question is as the file had it."""
        brought = set(written.gold if (written := journal.of(self.origin)) else ())
        return {question.solution_id for question in self._gold if journal.gold_digest(question) in brought}

    @cached_property
    def _other_work(self) -> dict[str, list[int]]:
        """For each kind of people's work but labels, the solution of each piece."""
        rulings = Review.objects.filter(solution__in=self._touched).exclude(reviewer=None)
        begun = Lease.objects.filter(_BEGUN, task__solution__in=self._touched)
        in_hand = begun.exclude(state=Lease.State.SUBMITTED).values_list("task__solution", flat=True)
        return {
            "tasks that labelers have begun": list(in_hand),
            "rulings": list(rulings.values_list("solution", flat=True)),
            "gold questions made here": [
                question.solution_id
                for question in self._gold
                if question.solution_id not in self.imported_gold
            ],
        }

    def _worked_on(self) -> set[int]:
        labels = [label for label in self._labels_made_here if label.source != Annotation.Source.MODEL]
        return {
            *(label.solution for label in labels),
            *(label.task_solution for label in labels if label.task_solution),
            *(solution for solutions in self._other_work.values() for solution in solutions),
        }

    @cached_property
    def lost_labels(self) -> list[LabelMadeHere]:
        lost = self.lost_solutions
        return [one for one in self._labels_made_here if one.solution in lost or one.task_solution in lost]

    @cached_property
    def lost_tasks(self) -> dict[int, int | None]:
        """Each with its batch."""
        tasks = Task.objects.filter(solution__in=self._touched).values_list("pk", "solution", "batch")
        return {pk: batch for pk, solution, batch in tasks if solution in self.lost_solutions}

    def lost_work(self) -> dict[str, int]:
        """What was done here since the import, and would go with it."""
        by_people = [one for one in self.lost_labels if one.source != Annotation.Source.MODEL]
        counts = {
            PEOPLES_LABELS: sum(not one.superseded for one in by_people),
            **{
                what: sum(solution in self.lost_solutions for solution in solutions)
                for what, solutions in self._other_work.items()
            },
            "corrected answers": len(self.corrected & self.lost_problems),
            "solutions made here": len(self.lost_samples),
        }
        return {what: count for what, count in counts.items() if count}

    def going(self) -> dict[str, int]:
        """How many of the import's own rows go, under the keys of its report."""
        return {
            "problems": len(self.lost_problems),
            "solutions": len(self.own_solutions) - len(self.solution_heirs),
            "annotations": self.origin.annotations.count() - len(self.label_heirs),
        }

    def staying(self) -> dict[int, dict[str, int]]:
        """For each heir, how many rows pass to it."""
        heirs = (self.problem_heirs, self.solution_heirs, self.label_heirs)
        counts = dict(
            zip(("problems", "solutions", "annotations"), (Counter(h.values()) for h in heirs), strict=True)
        )
        every = sorted({heir for some in counts.values() for heir in some})
        return {heir: {key: some[heir] for key, some in counts.items()} for heir in every}
