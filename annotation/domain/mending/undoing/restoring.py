"""Bringing back what an import overwrote.

Where a later file says something on the same point, that takes its place, as if the undone import had never
been. What an admin has changed since stays.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from annotation.domain.corpus import availability, corrections, grading, groups, splits, stored_scores
from annotation.domain.corpus import import_journal as journal
from annotation.domain.corpus.import_journal import FOR_ANSWER, GROUP, MOVED_TO, OUTCOME, SCORES, SPLIT
from annotation.domain.mending import label_upkeep
from annotation.domain.mending.undoing.plan import KEPT, Plan
from annotation.models import Annotation, Import, ModelVersion, Problem, Restatement, Score, Solution, bulk
from annotation.models.chunks import with_ids
from rewardmodel.core.records import AutolabelMethod, Grade, Split
from rewardmodel.selection.picks import Reason

Source = Solution.GradeSource
OF_A_PROBLEM = (*journal.FILLED_IN, GROUP)


class History(NamedTuple):
    """Of one row: the undone import's entries that overwrote something, and later imports' entries."""

    overwrites: list[Restatement]
    later: list[Restatement]

    def overwrite(self, name: str) -> Restatement | None:
        return next((entry for entry in self.overwrites if name in entry.before), None)

    def saying(self, name: str) -> list[Restatement]:
        return [entry for entry in self.later if name in entry.stated]


def _hand_down(later: list[Restatement], name: str, before: Any) -> None:
    """The first of the later imports is now the one that overwrote `before`."""
    entries = [entry for entry in later if entry.origin_id == later[0].origin_id]
    for entry in entries:
        entry.before = {key: value for key, value in (entry.before or {}).items() if key != name} or None
    entries[0].before = (entries[0].before or {}) | {name: before}
    bulk.update(entries, "before")


def overwrites(origin: Import, row: str) -> QuerySet[Restatement]:
    """The import's changes to problems, solutions or labels that are not its own."""
    entries = origin.restatements.filter(before__isnull=False, **{f"{row}__isnull": False})
    return entries.exclude(**{f"{row}__origin": origin})


class Restorer:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.origin, self.project = plan, plan.origin, plan.origin.project
        self._later = Restatement.objects.filter(origin__in=[pk for pk in plan.others if pk > plan.origin.pk])
        self._model = self.project.model_versions.filter(origin=ModelVersion.Origin.IMPORTED).first()
        self._new_answers: set[int] = set()
        self._were_correct: set[int] = set()
        self._splits: dict[int, str] = {}

    def restore(self) -> None:
        self._problems()
        self._solutions()
        self._grade_again()
        self._labels()

    def return_to_splits(self) -> None:
        """Call it once the import is hidden, so that its rows no longer hold groups together."""
        if not self._splits:
            return
        problems = Problem.objects.of(self.project)
        now = dict(problems.values_list("pk", "split"))
        held = problems.filter(Q(trained_on=True) | Q(moves__move__created_at__gt=self.origin.created_at))
        stay, tuned = (
            set(rows.values_list("pk", flat=True)) for rows in (held, problems.filter(tuned_on=True))
        )
        wanted = {
            pk: split
            for pk, split in self._splits.items()
            if split != now[pk] and pk not in stay and not (pk in tuned and split == Split.TEST)
        }
        for linked in groups.linked(self.project):
            if len({wanted.get(pk, now[pk]) for pk in linked.problems}) > 1:
                for pk in linked.problems:
                    wanted.pop(pk, None)
        for split in Split:
            splits.set_split([pk for pk in wanted if wanted[pk] == split], split)

    def _histories(self, rows: QuerySet[Any], heirs: dict[int, int]) -> Iterator[tuple[Any, History]]:
        """Each row that the import overwrote, or that passes from it to a later one."""
        name = rows.model._meta.model_name
        overwritten = overwrites(self.origin, name)
        ids = {*overwritten.values_list(name, flat=True), *(pk for pk, heir in heirs.items() if heir != KEPT)}
        for chunk in with_ids(rows.model, ids):
            found: dict[int, History] = defaultdict(lambda: History([], []))
            for entry in overwritten.filter(**{f"{name}__in": chunk}).order_by("pk"):
                found[getattr(entry, f"{name}_id")].overwrites.append(entry)
            for entry in self._later.filter(**{f"{name}__in": chunk}).order_by("origin", "pk"):
                found[getattr(entry, f"{name}_id")].later.append(entry)
            yield from [(row, found[row.pk]) for row in rows.filter(pk__in=chunk)]

    def _problems(self) -> None:
        changed = []
        for problem, history in self._histories(Problem.objects.defer("text"), self.plan.problem_heirs):
            before = {name: getattr(problem, name) for name in OF_A_PROBLEM}
            for name in OF_A_PROBLEM:
                setattr(problem, name, self._filled_in(problem, history, name))
            if any(getattr(problem, name) != value for name, value in before.items()):
                changed.append(problem)
            if problem.answer != before["answer"]:
                self._new_answers.add(problem.pk)
            if problem.origin_id == self.origin.pk and (later := history.saying(SPLIT)):
                self._splits[problem.pk] = later[0].stated[SPLIT]
            elif (moved := history.overwrite(MOVED_TO)) and moved.stated[MOVED_TO] == problem.split:
                self._splits[problem.pk] = moved.before[MOVED_TO]
        bulk.update(changed, *OF_A_PROBLEM)

    def _filled_in(self, row: Problem | Solution, history: History, name: str) -> Any:
        """The first file that gives a row something wins."""
        value, overwrite, later = getattr(row, name), history.overwrite(name), history.saying(name)
        if row.origin_id == self.origin.pk:
            if not later or (name == "answer" and row.pk in self.plan.corrected):
                return value
            before = row._meta.get_field(name).get_default()  # type: ignore[union-attr]
        # Compared as text, since metadata can hold NaN.
        elif overwrite and repr(overwrite.stated[name]) == repr(value):
            before = overwrite.before[name]
        else:
            return value
        if not later:
            return before
        _hand_down(later, name, before)
        return later[0].stated[name]

    def _solutions(self) -> None:
        columns = ("origin", "grade", "grade_source", "step_count", "group", "problem__answer")
        rows = Solution.objects.select_related("problem").only(*columns)
        regraded, regrouped, scores = [], [], {}
        journaled = set(self.project.imports.filter(journal__isnull=False).values_list("pk", flat=True))
        for solution, history in self._histories(rows, self.plan.solution_heirs):
            if outcome := self._outcome(solution, history):
                if solution.grade == Grade.CORRECT:
                    self._were_correct.add(solution.pk)
                solution.grade, solution.grade_source = outcome
                regraded.append(solution)
            if (group := self._filled_in(solution, history, GROUP)) != solution.group:
                solution.group = group
                regrouped.append(solution)
            if history.overwrite(SCORES) or self.plan.solution_heirs.get(solution.pk) in journaled:
                scores[solution.pk] = self._score(solution, history)
        bulk.update(regraded, "grade", "grade_source")
        bulk.update(regrouped, "group")
        if self._model:
            for old in with_ids(Score, scores, "solution"):
                old.filter(model=self._model).delete()
            bulk.insert([score for score in scores.values() if score])
            for labels in with_ids(Annotation, [pk for pk, score in scores.items() if not score], "solution"):
                labels.filter(project__promoted_model=None, dispute__gt=0).update(dispute=0)

    def _outcome(self, solution: Solution, history: History) -> list[str] | None:
        """The last file that gives an outcome wins, if it has the problem's answer or none."""
        if solution.grade_source == Source.ADMIN and not history.overwrite(OUTCOME):
            return None
        answers, overwrite = ("", solution.problem.answer), history.overwrite(OUTCOME)
        later = [entry for entry in history.saying(OUTCOME) if entry.stated.get(FOR_ANSWER, "") in answers]
        now = [solution.grade, solution.grade_source]
        ungraded: list[str] = [Grade.UNDECIDED, Source.PENDING]
        if solution.origin_id == self.origin.pk:
            before = ungraded
            if not later:
                # The import's own outcome followed from its answer, which has just been replaced.
                outdated = (
                    solution.problem_id in self._new_answers and solution.grade_source == Source.IMPORTED
                )
                return ungraded if outdated else None
        elif overwrite and any(now == entry.stated[OUTCOME] for entry in (overwrite, *later)):
            before = overwrite.before[OUTCOME]
        else:
            return None
        if later:
            _hand_down(later, OUTCOME, before)
            return later[-1].stated[OUTCOME]
        # The grader's old verdict may be on an answer that has been corrected since.
        is_stale = overwrite and overwrite.before.get(FOR_ANSWER, solution.problem.answer) != answers[1]
        return (
            ungraded
            if before[1] == Source.GRADER and (is_stale or not self.project.grades_answers)
            else before
        )

    def _score(self, solution: Solution, history: History) -> Score | None:
        later = history.saying(SCORES)
        if not (later and self._model):
            return None
        _hand_down(later, SCORES, None)
        step_scores, score, probabilities = later[0].stated[SCORES]
        if step_scores and len(step_scores) != solution.step_count:
            return None
        return stored_scores.build(self._model, solution, step_scores, score, probabilities)

    def _grade_again(self) -> None:
        since = Q(method=AutolabelMethod.ROLLOUTS, origin=None, created_at__gt=self.origin.created_at)
        for solutions in with_ids(Solution, self._new_answers, "problem"):
            correct = solutions.filter(grade=Grade.CORRECT, grade_source=Source.GRADER)
            self._were_correct.update(correct.values_list("pk", flat=True))
            corrections.ungrade(solutions, Source.GRADER)
            Annotation.objects.filter(since, solution__in=solutions).update(superseded=True)
        for solutions in with_ids(Solution, self._were_correct):
            availability.restore_slots(Q(task__solution__in=solutions, task__reason=Reason.CONVINCING_WRONG))
        grading.withdraw_right_answers(self.project)

    def _labels(self) -> None:
        """A replaced label counts again, unless its replacement stays, or was replaced in its turn."""
        author = ("solution", "labeler", "source", "method")
        of_label = [f"label__{name}" for name in author]
        replaced = list(overwrites(self.origin, "label").values_list("label", *of_label))
        if not replaced:
            return
        again = self._later.filter(label__origin=self.origin, before__isnull=False).order_by("-origin")
        heirs = {tuple(who): heir for heir, *who in again.values_list("origin", *of_label)}
        for pk, *who in self.origin.annotations.values_list("pk", *author):
            if heir := self.plan.label_heirs.get(pk):
                heirs[tuple(who)] = heir
        passed = {pk: heirs[tuple(who)] for pk, *who in replaced if tuple(who) in heirs}
        bulk.insert([journal.replacement(Import(pk=heir), pk) for pk, heir in passed.items()])
        self._count_again(pk for pk, *_ in replaced if pk not in passed)

    def _count_again(self, ids: Iterable[int]) -> None:
        for labels in with_ids(Annotation, ids):
            labels.update(superseded=False)
            label_upkeep.mark_unseen_by_models(self.project, labels)
