"""Correcting a reference answer or a grade, with all that follows from it."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet

from annotation.domain.core import audit, projects
from annotation.domain.corpus import browsing, grading
from annotation.models import Annotation, CorrectedAnswer, Problem, Project, Solution, User, bulk
from annotation.models.chunks import with_ids
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Grade

Source = Solution.GradeSource

# How many corrections of a file the audit log spells out. The job's result has them all.
LOGGED = 5


def ungrade(solutions: QuerySet[Solution], *sources: Source) -> None:
    """Take back the grades that came from `sources`, so that the grader gives them again."""
    solutions.filter(grade_source__in=sources).update(grade=Grade.UNDECIDED, grade_source=Source.PENDING)


def effects(problem_ids: Sequence[int]) -> list[str]:
    """What new answers for these problems would do to their solutions and labels."""
    counts: Counter[str] = Counter()
    for chunk in with_ids(Problem, problem_ids):
        solutions = Solution.objects.published().filter(problem__in=chunk)
        sources = Counter(dict(solutions.values_list("grade_source").annotate(Count("pk"))))
        labels = Annotation.objects.published().filter(solution__in=solutions, superseded=False)
        counts += {
            "Solutions that are graded again": sources.total() - sources[Source.IMPORTED],
            "Grades by an admin that this replaces": sources[Source.ADMIN],
            "Solutions that keep their imported outcome": sources[Source.IMPORTED],
            "Labels by rollouts that no longer count": labels.filter(method=AutolabelMethod.ROLLOUTS).count(),
            "Imported PRM800K records that leave with the new answer": labels.exclude(header="").count(),
        }
    return [f"{what}: {count:,}." for what, count in counts.items()]


def set_answer(problem: Problem, answer: str, by: User | None = None) -> bool:
    """Return whether that is a change."""
    changed = set_answers(problem.project, {problem.pk: answer}, by)
    problem.answer = answer
    return bool(changed)


@transaction.atomic
def set_answers(project: Project, answers: Mapping[int, str], by: User | None, file: str = "") -> int:
    """What the grader or an admin decided by an old answer is graded again. Imported outcomes stay."""
    projects.lock(project)
    said = []
    for chunk in with_ids(Problem, answers):
        changed = [p for p in chunk.only("answer").order_by("pk") if p.answer != answers[p.pk]]
        said += [f"problem {p.pk} from “{p.answer:.200}” to “{answers[p.pk]:.200}”" for p in changed]
        marks = [CorrectedAnswer(problem=problem, original=problem.answer) for problem in changed]
        CorrectedAnswer.objects.bulk_create(marks, ignore_conflicts=True)
        for problem in changed:
            problem.answer = answers[problem.pk]
        bulk.update(changed, "answer")
        CorrectedAnswer.objects.filter(problem__in=changed, original=F("problem__answer")).delete()
        ungrade(Solution.objects.filter(problem__in=changed), Source.GRADER, Source.ADMIN)
        rollouts = Annotation.objects.filter(solution__problem__in=changed, method=AutolabelMethod.ROLLOUTS)
        rollouts.update(superseded=True)
    if said:
        what = f"answers from {file}" if file else "the answer"
        more = f", and {len(said) - LOGGED:,} more" if len(said) > LOGGED else ""
        audit.record(
            project, by, audit.Kind.CORRECTION, f"Corrected {what}: {', '.join(said[:LOGGED])}{more}."
        )
        grading.grade_later(project)
    return len(said)


def header_with_answer(header: str, answer: str) -> str:
    """An imported PRM800K record's header, for a problem whose answer was corrected to `answer`."""
    keys = json.loads(header)
    stated = keys["question"].get("ground_truth_answer")
    # PRM800K's screening records never give the answer.
    is_withheld = stated is None and keys.get("is_initial_screening_question")
    if is_withheld or str("" if stated is None else stated).strip() == answer:
        return header
    keys["question"]["ground_truth_answer"] = answer or None
    return json.dumps(keys)


@transaction.atomic
def set_grade(solution: Solution, grade: Grade, by: User | None = None) -> int:
    """Grade every solution to the problem that gives the same answer, and return how many that is."""
    projects.lock(solution.project)
    same = Q(pk=solution.original_id) | Q(duplicate_of=solution.original_id)
    if solution.given_answer:
        same |= Q(given_answer=solution.given_answer)
    changed = (
        solution.problem.solutions.published().filter(same).update(grade=grade, grade_source=Source.ADMIN)
    )
    grading.withdraw_right_answers(solution.project)
    said = f"Graded the answer of solution {solution.pk} as {grade}. Solutions that give it: {changed:,}."
    audit.record(solution.project, by, audit.Kind.CORRECTION, said)
    return changed


def grader_switched(project: Project) -> None:
    if project.grades_answers:
        grading.grade_later(project)
    else:
        ungrade(Solution.objects.filter(project=project), Source.GRADER)


class ReportedOutcome(NamedTuple):
    """An outcome for the solution with this number, or else for all that have the user's own `id`."""

    number: int | None
    id: int | str | None
    correct: bool | None


@transaction.atomic
def set_outcomes(project: Project, outcomes: Sequence[ReportedOutcome]) -> int:
    """Store outcomes from elsewhere, such as unit tests, and return how many solutions they were for."""
    projects.lock(project)
    numbers = {"ids": [str(outcome.number) for outcome in outcomes if outcome.number is not None]}
    own_ids = {"own_ids": [str(outcome.id) for outcome in outcomes if outcome.id is not None]}
    named: dict[tuple[bool, str], list[Solution]] = defaultdict(list)
    for by_number, filters in ((True, numbers), (False, own_ids)):
        for solution in (
            browsing.solutions(project, filters).only("external_id") if any(filters.values()) else ()
        ):
            named[by_number, str(solution.pk if by_number else solution.external_id)].append(solution)
    changed = {}
    for number, own_id, correct in outcomes:
        if not (found := named[number is not None, str(own_id if number is None else number)]):
            raise Refusal(
                f"No solution has the {f'id {own_id!r:.80}' if number is None else f'number {number}'}."
            )
        for solution in found:
            solution.grade = {True: Grade.CORRECT, False: Grade.WRONG, None: Grade.UNDECIDED}[correct]
            solution.grade_source = Source.PENDING if correct is None else Source.IMPORTED
            changed[solution.pk] = solution
    bulk.update(list(changed.values()), "grade", "grade_source")
    grading.withdraw_right_answers(project)
    if any(outcome.correct is None for outcome in outcomes):
        grading.grade_later(project)
    return len(changed)
