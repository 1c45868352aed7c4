"""What an import changes in rows that were stored before it.

These changes wait for the transaction that publishes the import. An admin's correction always wins over the
file, also one that was made while the import ran.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from django.db.models import OuterRef, Q, Subquery

from annotation.domain.corpus import corrections
from annotation.domain.corpus import import_journal as journal
from annotation.models import Import, Problem, Restatement, Score, Solution, bulk
from annotation.models.chunks import with_ids
from rewardmodel.core.records import Grade
from rewardmodel.formats.entries import Entry, Sample

Source = Solution.GradeSource

KEEPS_ANSWER = "Problems that keep their stored answer, though the file has another"
KEEPS_ADMINS_GRADE = "Solutions that keep an admin's grade, though the file has another"
KEEPS_GRADE = "Solutions that keep their grade, as the file has another reference answer"


class Amendments:
    """Collects the changes while the file is staged.

    Attributes:
        answers: The answer that each stored problem had when the import first read it, by the problem's id.
        problems: Stored problems with something filled in that they lacked.
        outcomes: Stored solutions with the file's outcome set.
        scores: The file's scores for stored solutions, by the solution's id.
    """

    def __init__(self, origin: Import, notes: Counter[str]) -> None:
        self.origin, self.notes = origin, notes
        self.answers: dict[int, str] = {}
        self.problems: list[Problem] = []
        self.outcomes: list[Solution] = []
        self.scores: dict[int, Score] = {}
        self._journaled: set[tuple[int, bool]] = set()

    def note_repeats(
        self,
        entries: Sequence[tuple[str, Entry]],
        problems: Mapping[str, Problem],
        stated: Mapping[str, Any],
        placed: Sequence[tuple[Sample, Solution, bool]],
    ) -> None:
        """Write down what a staged chunk says about stored problems and solutions, for an undo."""
        groups = {key: entry.group for key, entry in reversed(entries) if entry.group is not None}
        ours = self.origin.pk
        stored = {(p.pk, key in groups): p for key, p in problems.items() if p.origin_id != ours}
        met = [problem for mark, problem in stored.items() if mark not in self._journaled]
        self._journaled.update(stored)
        of_samples = (entry.group for _, entry in entries for _ in entry.samples)
        matches = [
            (sample, solution, group)
            for (sample, solution, is_new), group in zip(placed, of_samples, strict=True)
            if not is_new
        ]
        bulk.insert(journal.repeated_problems(self.origin, met, stated, groups))
        if matches:
            answers = {problem.pk: stated[key].answer for key, problem in problems.items()}
            bulk.insert(journal.repeated_solutions(self.origin, matches, answers))

    def apply(self) -> int:
        """Store the changes, and return how many rows they changed. The caller holds the project's lock."""
        corrected = self._corrected_answers()
        self._drop_repeated_scores()
        for problem in self.problems:
            problem.answer = corrected.get(problem.pk, problem.answer)
        bulk.insert(self._overwritten_problems())
        bulk.update(self.problems, *journal.FILLED_IN)
        corrections.ungrade(self.origin.solutions.filter(problem__in=corrected), Source.GRADER)
        self.notes[KEEPS_ANSWER] += len(corrected)

        stored = Solution.objects.only("grade", "grade_source")
        now = stored.in_bulk([solution.pk for solution in self.outcomes])
        outcomes = []
        for solution in self.outcomes:
            if now[solution.pk].grade_source == Source.ADMIN:
                self.notes[KEEPS_ADMINS_GRADE] += 1
            elif solution.problem_id in corrected:
                self.notes[KEEPS_GRADE] += 1
            else:
                outcomes.append(solution)
        bulk.insert(self._overwritten_solutions(outcomes, now))
        bulk.update(outcomes, "grade", "grade_source")
        self._extend_admins_grades()
        bulk.insert(self._about_to_get_admins_grades())
        bulk.insert(list(self.scores.values()))

        changed = {
            "Stored problems that get their answer, solution or metadata from the file": len(self.problems),
            "Stored solutions that get their outcome from the file": len(outcomes),
            "Stored solutions that get their scores from the file": len(self.scores),
        }
        self.notes.update(changed)
        return sum(changed.values())

    def _drop_repeated_scores(self) -> None:
        """Several rows, such as judges', may be about one new solution, which got the first row's scores."""
        model = next((row.model_id for row in self.scores.values()), None)
        for scores in with_ids(Score, self.scores, "solution"):
            for pk in scores.filter(model=model).values_list("solution", flat=True):
                del self.scores[pk]

    def _overwritten_problems(self) -> list[Restatement]:
        now = Problem.objects.only(*journal.FILLED_IN).in_bulk([problem.pk for problem in self.problems])
        entries = []
        for problem in self.problems:
            old = now[problem.pk]
            names = [name for name in journal.FILLED_IN if getattr(problem, name) and not getattr(old, name)]
            stated, before = ({name: getattr(row, name) for name in names} for row in (problem, old))
            entries += [journal.entry(self.origin, stated, before, problem_id=problem.pk)] if names else []
        return entries

    def _overwritten_solutions(self, outcomes: list[Solution], now: dict[int, Solution]) -> list[Restatement]:
        entries = []
        # A file may give a solution several outcomes, of which the last holds.
        for pk, solution in {solution.pk: solution for solution in outcomes}.items():
            before = {
                journal.OUTCOME: [now[pk].grade, now[pk].grade_source],
                journal.FOR_ANSWER: self.answers.get(solution.problem_id, ""),
            }
            stated = {journal.OUTCOME: [solution.grade, solution.grade_source]}
            entries.append(journal.entry(self.origin, stated, before, solution_id=pk))
        # The scores themselves are in the entries of `note_repeats`.
        return entries + [
            journal.entry(self.origin, {}, {journal.SCORES: None}, solution_id=pk) for pk in self.scores
        ]

    def _about_to_get_admins_grades(self) -> list[Restatement]:
        """Once its problem has an answer, a solution gets any grade that an admin gave the same answer.

        An undo could not tell that grade from the admin's own.
        """
        same = Solution.objects.filter(problem=OuterRef("problem"), given_answer=OuterRef("given_answer"))
        admins_grade = same.filter(grade_source=Source.ADMIN, given_answer__gt="").values("grade")[:1]
        before, entries = {journal.OUTCOME: [Grade.UNDECIDED, Source.PENDING]}, []
        for solutions in with_ids(Solution, [p.pk for p in self.problems if p.answer], "problem"):
            waiting = solutions.filter(grade_source=Source.PENDING).exclude(origin=self.origin)
            for pk, grade in waiting.annotate(admins=Subquery(admins_grade)).values_list("pk", "admins"):
                stated = {journal.OUTCOME: [grade, Source.ADMIN]}
                entries += [journal.entry(self.origin, stated, before, solution_id=pk)] if grade else []
        return entries

    def _corrected_answers(self) -> dict[int, str]:
        now = Problem.objects.only("answer").in_bulk(self.answers)
        return {pk: problem.answer for pk, problem in now.items() if problem.answer != self.answers[pk]}

    def _extend_admins_grades(self) -> None:
        """Give a new solution the grade that an admin gave to its original, or to the same final answer."""
        graded = Solution.objects.filter(grade_source=Source.ADMIN).exclude(origin=self.origin)
        same = Q(pk=OuterRef("duplicate_of")) | Q(given_answer=OuterRef("given_answer"), given_answer__gt="")
        admins_grade = graded.filter(same, problem=OuterRef("problem")).values("grade")[:1]
        new = self.origin.solutions.exclude(grade_source=Source.ADMIN).filter(
            problem__in=graded.filter(project=self.origin.project_id).values("problem")
        )
        found = new.annotate(admins=Subquery(admins_grade)).filter(admins__isnull=False)
        solutions = list(found.only("grade", "grade_source"))
        for solution in solutions:
            if solution.grade_source == Source.IMPORTED and solution.grade != solution.admins:
                self.notes[KEEPS_ADMINS_GRADE] += 1
            solution.grade, solution.grade_source = solution.admins, Source.ADMIN
        bulk.update(solutions, "grade", "grade_source")
