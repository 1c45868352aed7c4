"""What an import writes down so that it can be undone: what its file repeats, and what it overwrites.

Its new rows need no entry, since they point at it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from annotation.domain.core import audit
from annotation.models import Gold, Import, Problem, Solution, bulk
from annotation.models.mending import ImportJournal, Restatement
from rewardmodel.core.records import Grade
from rewardmodel.core.validation import digest
from rewardmodel.formats.entries import Sample

# What a file gives to a stored problem that lacks it.
FILLED_IN = ("answer", "reference_solution", "metadata")
# The other keys of a restatement. An outcome goes with the reference answer that its file has.
SPLIT, OUTCOME, FOR_ANSWER, SCORES, SUPERSEDED = "split", "outcome", "for_answer", "scores", "superseded"

Values = dict[str, Any]


def entry(origin: Import, stated: Values, before: Values | None = None, **row: int) -> Restatement:
    return bulk.unsaved(Restatement, origin_id=origin.pk, stated=stated, before=before, **row)


def replacement(origin: Import, label_id: int) -> Restatement:
    return entry(origin, {SUPERSEDED: True}, {SUPERSEDED: False}, label_id=label_id)


def repeated_problems(
    origin: Import, problems: Iterable[Problem], stated: Mapping[str, Any]
) -> list[Restatement]:
    """`stated` has what the file says about each problem, by its digest."""
    entries = []
    for problem in problems:
        said = {name: getattr(stated[problem.digest], name) for name in (*FILLED_IN, SPLIT)}
        entries.append(entry(origin, {k: v for k, v in said.items() if v}, problem_id=problem.pk))
    return entries


def repeated_solutions(
    origin: Import, matches: Sequence[tuple[Sample, Solution]], answers: Mapping[int, str]
) -> list[Restatement]:
    """`answers` has the file's reference answer for each problem, by its id."""
    own = origin.solutions.filter(pk__in=[solution.pk for _, solution in matches])
    own_ids, entries = set(own.values_list("pk", flat=True)), []
    for sample, solution in matches:
        if solution.pk in own_ids:
            continue
        said: Values = {}
        if sample.correct is not None:
            source = sample.more.get("grade_source", Solution.GradeSource.IMPORTED)
            said[OUTCOME] = [Grade.CORRECT if sample.correct else Grade.WRONG, source]
            said[FOR_ANSWER] = answers[solution.problem_id]
        if (sample.step_scores or sample.score is not None) and solution.steps_digest == digest(sample.steps):
            said[SCORES] = [sample.step_scores, sample.score, sample.probabilities]
        entries.append(entry(origin, said, solution_id=solution.pk))
    return entries


def gold_digest(question: Gold) -> str:
    return digest(question.pk, question.first_errors, question.explanation, question.use)


def close(origin: Import, mappings: tuple[Any, Any] | None, summary: str) -> None:
    """Finish the journal, and add the import to the audit log. Call it in the publishing transaction."""
    gold = Gold.objects.filter(project=origin.project_id, solution__origin=origin)
    ImportJournal.objects.create(origin=origin, mappings=mappings, gold=list(map(gold_digest, gold)))
    by = origin.job.created_by if origin.job else None
    audit.record(origin.project, by, audit.Kind.IMPORT, f"Imported {origin} as import {origin.pk}. {summary}")


def of(origin: Import) -> ImportJournal | None:
    return ImportJournal.objects.filter(origin=origin).first()
