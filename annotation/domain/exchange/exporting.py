"""A project's labels and solutions as text, in stored order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet

from annotation.domain.core import audit
from annotation.domain.core.moments import one_moment
from annotation.domain.corpus import annotations, corrections, verdicts
from annotation.domain.exchange import empty_exports
from annotation.domain.exchange.label_filters import Options, selected
from annotation.models import Annotation, Gold, ModelVersion, Problem, Project, Review, Solution, User
from annotation.models.chunks import in_chunks, values_in_chunks
from rewardmodel.core.records import Grade, Mode, Split
from rewardmodel.formats import messages, native, plain, prm800k, writing
from rewardmodel.formats.entries import Entry, Judged, Record, Sample
from rewardmodel.formats.writing import Output
from rewardmodel.selection.picks import Reason
from rewardmodel.text.conversations import Conversation

OUTCOMES: dict[str, bool] = {Grade.CORRECT: True, Grade.WRONG: False}


class Export(NamedTuple):
    records: Iterator[str]
    is_empty: bool
    notice: str | None
    """Why the file is empty, or has none of the labels that were asked for."""


def begin(project: Project, options: Options) -> Export:
    """Read as far as the first record, so that a refusal or a notice comes before any of the file."""
    rest = records(project, options)
    first = list(islice(rest, 1))
    return Export(chain(first, rest), not first, empty_exports.explain(project, options, bool(first)))


def audit_export(project: Project, options: Options, by: User | None) -> None:
    text = " ".join([f"Exported {options.format}.", *options.in_words()])
    audit.record(project, by, audit.Kind.EXPORT, text)


def file_name(project: Project, options: Options) -> str:
    return f"{project.slug}-{options.format}{options.format.suffix}"


def records(project: Project, options: Options) -> Iterator[str]:
    """The file's records, all as they were when the first was read."""
    with one_moment() as moment:
        yield from moment.stream(_records(project, options))


def _records(project: Project, options: Options) -> Iterator[str]:
    parts = selected(project, options)
    problems = Problem.objects.of(project).filter(split__in=[options.split] if options.split else list(Split))
    solutions = Solution.objects.of(project).filter(problem__in=problems.values("pk"))
    if options.format in (Output.SOLUTIONS, Output.MESSAGES) and options.chooses_labels:
        solutions = solutions.filter(Q.create([Q(pk__in=part.values("solution")) for part in parts], Q.OR))
    if options.format is Output.SOLUTIONS:
        return (plain.write(*row) for row in _solutions(project, solutions, project.promoted_model))
    if options.format is Output.MESSAGES:
        return _conversations(solutions.filter(messages__isnull=False), parts, options.resolved)
    written = writing.records(
        options.format, map(judged, label_rows(parts, options.resolved)), options.neutral
    )
    if options.format is not Output.NATIVE:
        return written
    return chain(
        map(native.write_problem, _problems(problems)),
        (native.write_solution(*row) for row in _solutions(project, solutions, None)),
        written,
    )


def _conversations(
    solutions: QuerySet[Solution], parts: list[QuerySet[Annotation]], resolved: bool
) -> Iterator[str]:
    """A row for each label, and for each conversation without one."""
    for chunk in in_chunks(solutions.select_related("problem").order_by("pk"), 100):
        labels: dict[int, list[Record | None]] = defaultdict(list)
        for rows in label_rows([part.filter(solution__in=chunk) for part in parts], resolved):
            labels[rows[0]["solution"]].append(judged(rows).records[0])
        for solution in chunk:
            entry, sample = _entry_and_sample(solution)
            for record in labels.get(solution.pk) or [None]:
                yield messages.write(entry, sample, record)


_ABOUT_LABEL = tuple(native.AboutLabel.model_fields)
_PROBLEM = ("text", "answer", "reference_solution", "split")
_COLUMNS = (
    *_ABOUT_LABEL,
    *("header", "document", "mode", "made_at", "created_at", "member__user__pseudonym", "suggested"),
    *("origin", "solution", "lease__task__score", "lease__task__reason"),
    *(f"solution__{name}" for name in ("steps", "generator", "external_id", "given_answer", "grade")),
    *("solution__messages", "solution__group", "solution__problem__corrected"),
    *(f"solution__problem__{name}" for name in _PROBLEM),
)


def label_rows(
    parts: list[QuerySet[Annotation]], resolved: bool, more_columns: Sequence[str] = ()
) -> Iterator[list[dict[str, Any]]]:
    """Yield each label alone or, if `resolved`, each solution's labels with the deciding one first."""
    for part in parts:
        ordered = annotations.order_by_precedence(part) if resolved else part.order_by("pk")
        rows = values_in_chunks(ordered, (*_COLUMNS, *more_columns))
        yield from (list(group) for _, group in groupby(rows, itemgetter("solution" if resolved else "pk")))


def judged(agreeing: list[dict[str, Any]]) -> Judged:
    row = agreeing[0]
    entry = _entry(*(row[f"solution__problem__{name}"] for name in _PROBLEM))
    sample = Sample(
        steps=row["solution__steps"],
        generator=row["solution__generator"],
        external_id=row["solution__external_id"],
        given_answer=row["solution__given_answer"] or None,
        correct=OUTCOMES.get(row["solution__grade"]),
        conversation=row["solution__messages"] and Conversation(**row["solution__messages"]),
    )
    entry.group = row["solution__group"]
    return Judged(entry, sample, [_record(row, entry, sample) for row in agreeing])


def _entry(text: str, answer: str, reference_solution: str, split: str) -> Entry:
    return Entry(text, answer or None, reference_solution or None, Split(split))


def _record(row: dict[str, Any], entry: Entry, sample: Sample) -> Record:
    record = Record(
        header=row["header"],
        document=row["document"],
        labeler=row["labeler"],
        made_at=row["made_at"],
        mode=Mode(row["mode"]),
        generation=row["generation"],
        quality_control=row["kind"] == "gold",
        screening=row["kind"] == "screening",
        suggested=row["suggested"],
        more={name: row[name] for name in _ABOUT_LABEL},
    )
    # An import names the judge again from its labeler, so such a row leaves as it came.
    is_imported_verdict = row["origin"] and row["method"] == "judge"
    if is_imported_verdict and row["model_name"] == verdicts.imported_name(row["labeler"]):
        record.more["model_name"] = ""
    if record.header and row["solution__problem__corrected"]:
        record.header = corrections.header_with_answer(record.header, entry.answer or "")
    if not record.header:
        record.labeler = str(row["member__user__pseudonym"] or prm800k.nameless(row["source"], row["method"]))
        record.made_at = row["created_at"]
        by_doubt = row["lease__task__reason"] in (Reason.UNCERTAIN, Reason.DISAGREEMENT)
        score = None if by_doubt else row["lease__task__score"]
        record.header = prm800k.header(record, entry, sample, score)
        record.labeler = record.more["labeler"] = row["labeler"] or record.labeler
    return record


def _problems(problems: QuerySet[Problem]) -> Iterator[Entry]:
    for row in values_in_chunks(problems.order_by("pk"), (*_PROBLEM, "metadata", "retired", "group")):
        entry = _entry(*(row[name] for name in _PROBLEM))
        entry.metadata, entry.retired, entry.group = row["metadata"], row["retired"], row["group"]
        yield entry


def _solutions(
    project: Project, solutions: QuerySet[Solution], model: ModelVersion | None
) -> Iterator[tuple[Entry, Sample]]:
    """Yield each solution with `model`'s scores, or else with those that were imported."""
    models = [*project.model_versions.filter(origin=ModelVersion.Origin.IMPORTED), *filter(None, [model])]
    gold = {
        row.pop("solution"): row
        for row in Gold.objects.filter(project=project).values("solution", *native.GoldAnswer.model_fields)
    }
    rulings: dict[int, list[Any]] = {}
    for row in (
        Review.objects.filter(solution__project=project)
        .order_by("pk")
        .values("solution", *native.Ruling.model_fields)
    ):
        rulings.setdefault(row.pop("solution"), []).append(row)
    for chunk in in_chunks(solutions.select_related("problem").order_by("pk")):
        scores = {s.solution_id: s for scorer in models for s in scorer.scores.filter(solution__in=chunk)}
        for solution in chunk:
            entry, sample = _entry_and_sample(solution)
            sample.more = {
                "grade_source": solution.grade_source,
                "gold": gold.get(solution.pk),
                "rulings": rulings.get(solution.pk, []),
            }
            if score := scores.get(solution.pk):
                sample.step_scores, sample.probabilities, sample.score = (
                    score.step_scores,
                    score.probabilities,
                    score.score,
                )
            yield entry, sample


def _entry_and_sample(solution: Solution) -> tuple[Entry, Sample]:
    entry = _entry(*(getattr(solution.problem, name) for name in _PROBLEM))
    entry.metadata, entry.group = solution.metadata, solution.group
    return entry, Sample(
        steps=solution.steps,
        completion=solution.completion,
        thinking=solution.thinking,
        truncated=solution.truncated,
        generator=solution.generator,
        external_id=solution.external_id,
        given_answer=solution.given_answer or None,
        correct=OUTCOMES.get(solution.grade),
        conversation=solution.conversation,
    )
