"""Grading stored solutions again, with today's grader and the project's present answer marker."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from annotation.domain.core import audit, projects
from annotation.domain.core.errors import Conflict
from annotation.domain.corpus import grading
from annotation.domain.jobs.job_queue import Attempt
from annotation.domain.jobs.job_types import JobType, Link, NoParameters, Result
from annotation.models import Job, Membership, Project, Role, Solution, bulk
from annotation.models.chunks import in_chunks
from rewardmodel.core.iterables import batched
from rewardmodel.core.records import Grade
from rewardmodel.grading import Grader
from rewardmodel.text.answers import final_answer, follows_a_marker

Source = Solution.GradeSource

CHUNK = 500
EXAMPLES_OF_EACH = 10
SHOWN_LENGTH = 200


class _State(NamedTuple):
    """The columns that decide a solution's grade, and the grade."""

    given_answer: str
    reference: str
    grade: str
    grade_source: str

    @classmethod
    def of(cls, solution: Solution) -> "_State":
        return cls(solution.given_answer, solution.problem.answer, solution.grade, solution.grade_source)


class _Change(NamedTuple):
    solution: int
    before: _State
    after: _State


def start(member: Membership, preview: bool) -> Job:
    return (PREVIEW_REGRADE if preview else REGRADE).enqueue(member.project, NoParameters(), member.user)


def _answer(solution: Solution, project: Project) -> str:
    """The answer in the solution's text, unless its file stated one."""
    text = solution.completion or "\n\n".join(solution.steps[-1:] if solution.messages else solution.steps)
    stored = solution.given_answer
    # The first release did not record that it had found an answer, but it found only marked ones.
    is_ours = (
        solution.origin_id is None or solution.answer_found or not stored or follows_a_marker(stored, text)
    )
    if solution.truncated or not is_ours:
        return stored
    return final_answer(text, project.answer_marker) or ""


def _survey(attempt: Attempt) -> tuple[list[_Change], Counter[str]]:
    """Find what would change, and count what is left alone. Nothing is written."""
    project = attempt.job.project
    solutions = Solution.objects.of(project)
    counts = Counter(kept_admin=solutions.filter(grade_source=Source.ADMIN).count())
    others = solutions.exclude(grade_source=Source.ADMIN).select_related("problem").order_by("pk")
    changes, total = [], others.count()
    with Grader() as grader:
        for chunk in in_chunks(others, CHUNK):
            attempt.advance("Grading", counts["checked"], total)
            # An admin may have corrected one since the list was made.
            chunk = [solution for solution in chunk if solution.grade_source != Source.ADMIN]
            counts["checked"] += len(chunk)
            states = [_State.of(solution) for solution in chunk]
            for solution in chunk:
                solution.project, solution.given_answer = project, _answer(solution, project)
                solution.grade, solution.grade_source = Grade.UNDECIDED, Source.PENDING
            grading.grade(chunk, grader)
            for solution, before in zip(chunk, states, strict=True):
                after = _State.of(solution)
                if before.grade_source == Source.IMPORTED:
                    counts["kept_imported"] += 1
                    counts["imported_differ"] += after.grade not in (before.grade, Grade.UNDECIDED)
                if before.grade_source == Source.IMPORTED or after.grade_source == Source.PENDING:
                    after = before._replace(given_answer=after.given_answer)
                if (after.given_answer, after.grade) != (before.given_answer, before.grade):
                    changes.append(_Change(solution.pk, before, after))
    return changes, counts


def _result(changes: list[_Change], counts: Counter[str]) -> Result:
    moves: Counter[tuple[str, str]] = Counter()
    examples = {}
    for solution, before, after in changes:
        moves[move := (before.grade, str(after.grade))] += 1
        if moves[move] <= EXAMPLES_OF_EACH:
            examples[before.grade == after.grade, move, solution] = {
                "solution": solution,
                "reference": before.reference[:SHOWN_LENGTH],
                "answer_before": before.given_answer[:SHOWN_LENGTH],
                "answer": after.given_answer[:SHOWN_LENGTH],
                "from": move[0],
                "to": move[1],
            }
    listed = [{"from": old, "to": new, "solutions": n} for (old, new), n in moves.most_common() if old != new]
    changed = sum(n for (old, new), n in moves.items() if old != new)
    return {
        **{name: counts[name] for name in ("checked", "kept_admin", "kept_imported", "imported_differ")},
        "changed": changed,
        "changes": listed,
        "answers_only": len(changes) - changed,
        "examples": [examples[key] for key in sorted(examples)],
    }


def describe(result: Result, verb: str) -> Iterator[str]:
    moves = ", ".join("{solutions:,} from {from} to {to}".format_map(move) for move in result["changes"])
    if moves:
        yield f"{result['changed']:,} of {result['checked']:,} grades {verb}: {moves}."
    if result["answers_only"]:
        yield f"Final answers that {verb} under the same grade: {result['answers_only']:,}."
    if result["kept_admin"]:
        yield f"Admins' corrections, which stay: {result['kept_admin']:,}."
    if result["kept_imported"]:
        yield (
            f"Imported grades, which stay: {result['kept_imported']:,}. "
            f"The grader disagrees with {result['imported_differ']:,} of them."
        )


def _report(attempt: Attempt, result: Result, verb: str) -> Result:
    if not (result["changed"] or result["answers_only"]):
        why = "" if attempt.job.project.grades_answers else " Grading is turned off in the settings."
        attempt.nothing_to_do(
            f"No grade or final answer changes. Solutions checked: {result['checked']:,}.{why}"
        )
    for line in describe(result, verb):
        attempt.log(line)
    return result


def _preview(attempt: Attempt, _: NoParameters) -> Result:
    return _report(attempt, _result(*_survey(attempt)), "would change")


def _store(changes: list[_Change]) -> list[_Change]:
    """Return those that were made. An admin may have corrected a grade or a reference in the meantime."""
    columns = ("given_answer", "answer_found", "grade", "grade_source")
    rows = Solution.objects.select_related("problem").only(*columns, "problem__answer")
    now = rows.in_bulk([change.solution for change in changes])
    made = [c for c in changes if c.solution in now and _State.of(now[c.solution]) == c.before]
    for pk, before, after in made:
        solution = now[pk]
        solution.answer_found |= after.given_answer != before.given_answer
        solution.given_answer, _, solution.grade, solution.grade_source = after
    bulk.update([now[change.solution] for change in made], *columns)
    return made


def _regrade(attempt: Attempt, _: NoParameters) -> Result:
    project = attempt.job.project
    changes, counts = _survey(attempt)
    # One transaction, so that the audit log's line is true even of a job that is cancelled.
    with attempt.writing():
        projects.lock(project)
        if Project.objects.get(pk=project.pk).grades_answers != project.grades_answers:
            raise Conflict("Grading was turned on or off meanwhile. Nothing was changed.")
        changes = [made for chunk in batched(changes, CHUNK) for made in _store(chunk)]
        grading.withdraw_right_answers(project)
        result = _result(changes, counts)
        if changes:
            text = " ".join(["Graded again.", *describe(result, "changed")])
            audit.record(project, attempt.job.created_by, audit.Kind.CORRECTION, text)
    return _report(attempt, result, "changed")


PREVIEW_REGRADE = JobType(
    "preview-regrade",
    "Preview grading again",
    NoParameters,
    _preview,
    Job.Lane.DATA,
    role=Role.ADMIN,
    result_template="corpus/regraded.html",
)
REGRADE = JobType(
    "regrade",
    "Grade again",
    NoParameters,
    _regrade,
    Job.Lane.DATA,
    role=Role.ADMIN,
    links=(Link("Browse the solutions", "solutions", when="changed"),),
    result_template="corpus/regraded.html",
)
