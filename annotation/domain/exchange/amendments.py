"""What an import changes in rows that were stored before it.

These changes wait for the transaction that publishes the import. An admin's correction always wins over the
file, also one that was made while the import ran.
"""

from collections import Counter

from django.db.models import OuterRef, Q, Subquery

from annotation.domain.corpus import corrections
from annotation.models import Import, Problem, Score, Solution, bulk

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

    def apply(self) -> int:
        """Store the changes, and return how many rows they changed. The caller holds the project's lock."""
        corrected = self._corrected_answers()
        for problem in self.problems:
            problem.answer = corrected.get(problem.pk, problem.answer)
        bulk.update(self.problems, "answer", "reference_solution", "metadata")
        corrections.ungrade(self.origin.solutions.filter(problem__in=corrected), Source.GRADER)
        self.notes[KEEPS_ANSWER] += len(corrected)

        now = Solution.objects.only("grade_source").in_bulk([solution.pk for solution in self.outcomes])
        outcomes = []
        for solution in self.outcomes:
            if now[solution.pk].grade_source == Source.ADMIN:
                self.notes[KEEPS_ADMINS_GRADE] += 1
            elif solution.problem_id in corrected:
                self.notes[KEEPS_GRADE] += 1
            else:
                outcomes.append(solution)
        bulk.update(outcomes, "grade", "grade_source")
        self._extend_admins_grades()
        bulk.insert(list(self.scores.values()))

        changed = {
            "Stored problems that get their answer, solution or metadata from the file": len(self.problems),
            "Stored solutions that get their outcome from the file": len(outcomes),
            "Stored solutions that get their scores from the file": len(self.scores),
        }
        self.notes.update(changed)
        return sum(changed.values())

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
