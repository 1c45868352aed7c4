"""A project's labels and solutions as lines of text, in stored order."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import chain

from django.db.models import Q, QuerySet

from annotation.domain import annotations
from annotation.models import Annotation, ModelVersion, Problem, Project, Solution
from annotation.models.fields import in_chunks
from rewardmodel.formats import plain, prm800k, trl
from rewardmodel.formats.entries import Entry, Sample
from rewardmodel.records import Grade, Mode, Split, Way
from rewardmodel.selection import Reason

ALL_SOURCES = "all"


class Format(StrEnum):
    PRM800K = "prm800k"
    TRL = "trl"
    SOLUTIONS = "solutions"


def lines(
    project: Project,
    format: Format,
    source: str = Annotation.Source.HUMAN,
    resolved: bool = False,
    agreed: bool = False,
) -> Iterator[str]:
    """With `resolved`, the one label of each solution that training would use. TRL rows always are.

    With `agreed`, a machine's label is written only if another way gives the same first error.
    """
    if format is Format.SOLUTIONS:
        return _solutions(project)
    if resolved or format is Format.TRL:
        alone = source == Annotation.Source.MODEL
        machines = annotations.by_machines(project, list(Way), agreed, beside_people=alone)
        parts = (_from(part, source) for part in (annotations.settled(project), machines))
        agreeing = chain.from_iterable(map(annotations.by_solution, parts))
        if format is Format.TRL:
            return chain.from_iterable(trl.write(annotations.trajectory(group)) for group in agreeing)
        return (_record(group[0]) for group in agreeing)
    labels = _from(annotations.current(project), source).exclude(member__labels_excluded=True)
    if agreed:
        seconded = annotations.by_machines(project, list(Way), agreed, beside_people=True)
        labels = labels.filter(Q(pk__in=seconded.values("pk")) | ~Q(source=Annotation.Source.MODEL))
    ordered = labels.select_related("solution__problem", "member__user", "lease__task").order_by("pk")
    return map(_record, chain.from_iterable(in_chunks(ordered)))


def _from(labels: QuerySet[Annotation], source: str) -> QuerySet[Annotation]:
    return labels if source == ALL_SOURCES else labels.filter(source=source)


def _entry(problem: Problem) -> Entry:
    return Entry(
        problem.text, problem.answer or None, problem.reference_solution or None, Split(problem.split)
    )


def _record(row: Annotation) -> str:
    if row.header:
        return prm800k.write(row.header, row.document)
    if row.member:
        labeler = str(row.member.user.pseudonym)
    else:
        labeler = prm800k.UNKNOWN_LABELER if row.source == Annotation.Source.HUMAN else row.source
        labeler += f":{row.way}" * bool(row.way)
    task = row.lease.task if row.lease else None
    header = prm800k.header(
        labeler=labeler,
        made_at=row.created_at,
        generation=row.generation,
        quality_control=row.kind == Annotation.Kind.GOLD,
        screening=row.kind == Annotation.Kind.SCREENING,
        mode=Mode(row.mode),
        entry=_entry(row.solution.problem),
        steps=row.solution.steps,
        given_answer=row.solution.given_answer or None,
        score=task.score if task and task.reason != Reason.UNCERTAIN else None,
    )
    return prm800k.write(header, row.document)


def _solutions(project: Project) -> Iterator[str]:
    # Imported scores first, so that the promoted model's replace them.
    models = [*project.model_versions.filter(origin=ModelVersion.Origin.IMPORTED), project.promoted_model]
    for chunk in in_chunks(Solution.objects.of(project).select_related("problem").order_by("pk")):
        scores = {
            s.solution_id: s for model in models if model for s in model.scores.filter(solution__in=chunk)
        }
        for solution in chunk:
            score = scores.get(solution.pk)
            sample = Sample(
                steps=solution.steps,
                thinking=solution.thinking,
                truncated=solution.truncated,
                generator=solution.generator,
                external_id=solution.external_id,
                given_answer=solution.given_answer or None,
                step_scores=score.step_scores if score else None,
                score=score.score if score else None,
            )
            entry = _entry(solution.problem)
            entry.metadata = solution.metadata
            yield plain.write(entry, sample, Grade(solution.grade))
