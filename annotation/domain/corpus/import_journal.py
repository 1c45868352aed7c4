"""What an import writes down so that it can be undone: what its file repeats, and what it overwrites.

Its new rows need no entry, since they point at it.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Q

from annotation.domain.core import audit, kinds
from annotation.models import Gold, Import, ImportJournal, Problem, Project, Restatement, Solution, bulk
from rewardmodel.core.records import Grade
from rewardmodel.core.validation import digest
from rewardmodel.formats.entries import Sample

# What a file gives to a stored problem that lacks it.
FILLED_IN = ("answer", "reference_solution", "metadata")
# The other keys of a restatement. An outcome goes with the reference answer that its file has.
SPLIT, OUTCOME, FOR_ANSWER, SCORES, SUPERSEDED = "split", "outcome", "for_answer", "scores", "superseded"
GROUP, MOVED_TO = "group", "moved_to"
# The project's settings that an import can change.
OF_ITS_KIND = (
    *(name for name in kinds.settings_of(kinds.Kind.MATHS) if name != "tags"),
    "first_instructions",
)
SETTINGS = (*OF_ITS_KIND, "tags", "import_mapping")

Values = dict[str, Any]


def entry(origin: Import, stated: Values, before: Values | None = None, **row: int) -> Restatement:
    return bulk.unsaved(Restatement, origin_id=origin.pk, stated=stated, before=before, **row)


def replacement(origin: Import, label_id: int) -> Restatement:
    return entry(origin, {SUPERSEDED: True}, {SUPERSEDED: False}, label_id=label_id)


def _group(group: Any) -> Values:
    return {} if group is None else {GROUP: group}


def repeated_problems(
    origin: Import, problems: Iterable[Problem], stated: Mapping[str, Any], groups: Mapping[str, Any]
) -> list[Restatement]:
    """`stated` and `groups` have what the file says about each problem, by its digest."""
    entries = []
    for problem in problems:
        said = {name: getattr(stated[problem.digest], name) for name in (*FILLED_IN, SPLIT)}
        said = {name: value for name, value in said.items() if value} | _group(groups.get(problem.digest))
        entries.append(entry(origin, said, problem_id=problem.pk))
    return entries


def repeated_solutions(
    origin: Import, matches: Sequence[tuple[Sample, Solution, Any]], answers: Mapping[int, str]
) -> list[Restatement]:
    """Each match has its row's group. `answers` has the file's answer for each problem, by its id."""
    own = origin.solutions.filter(pk__in=[solution.pk for _, solution, _ in matches])
    own_ids, entries = set(own.values_list("pk", flat=True)), []
    for sample, solution, group in matches:
        if solution.pk in own_ids:
            continue
        said = _group(group)
        if sample.correct is not None:
            source = sample.more.get("grade_source", Solution.GradeSource.IMPORTED)
            said[OUTCOME] = [Grade.CORRECT if sample.correct else Grade.WRONG, source]
            said[FOR_ANSWER] = answers[solution.problem_id]
        if (sample.step_scores or sample.score is not None) and solution.steps_digest == sample.steps_digest:
            said[SCORES] = [sample.step_scores, sample.score, sample.probabilities]
        entries.append(entry(origin, said, solution_id=solution.pk))
    return entries


def gold_digest(question: Gold) -> str:
    return digest(question.pk, question.first_errors, question.explanation, question.use)


class Publishing:
    """Finds what else publishing changes, by looking before and after: settings, groups and splits.

    Make it and close it in the publishing transaction, with the project locked.
    """

    def __init__(self, origin: Import) -> None:
        self.origin = origin
        self._before = self._look()

    def _look(self) -> tuple[Values, dict[int, tuple[str, Any]], dict[int, Any]]:
        project, own = self.origin.project, Q(origin=self.origin)
        problems = Problem.objects.of(project).exclude(own).values_list("pk", "split", "group")
        grouped = Solution.objects.of(project).filter(group__isnull=False).exclude(own)
        return (
            dict(Project.objects.values(*SETTINGS).get(pk=project.pk)),
            {pk: (split, group) for pk, split, group in problems},
            dict(grouped.values_list("pk", "group")),
        )

    def close(self, summary: str) -> None:
        """Finish the journal, and add the import to the audit log."""
        origin, (settings, problems, grouped) = self.origin, self._look()
        old_settings, old_problems, old_grouped = self._before
        entries = [
            entry(origin, {GROUP: grouped[pk]}, {GROUP: None}, solution_id=pk)
            for pk in sorted(grouped.keys() - old_grouped.keys())
        ]
        for pk, values in old_problems.items():
            for name, before, after in zip((MOVED_TO, GROUP), values, problems[pk], strict=True):
                if before != after:
                    entries.append(entry(origin, {name: after}, {name: before}, problem_id=pk))
        bulk.insert(entries)
        gold = Gold.objects.filter(project=origin.project_id, solution__origin=origin)
        ImportJournal.objects.create(
            origin=origin,
            settings={
                name: [old, settings[name]] for name, old in old_settings.items() if old != settings[name]
            },
            gold=list(map(gold_digest, gold)),
        )
        said = f"Imported {origin} as import {origin.pk}. {summary}"
        by = origin.job.created_by if origin.job else None
        audit.record(origin.project, by, audit.Kind.IMPORT, said)


def of(origin: Import) -> ImportJournal | None:
    return ImportJournal.objects.filter(origin=origin).first()
