"""A project's labels and solutions as text, in stored order."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from enum import StrEnum
from itertools import chain, groupby
from operator import itemgetter
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from annotation.domain.core import audit
from annotation.domain.corpus import annotations
from annotation.models import Annotation, Gold, ModelVersion, Problem, Project, Review, Solution, User
from annotation.models.fields import in_chunks, values_in_chunks
from rewardmodel.core.errors import Refusal
from rewardmodel.core.records import AutolabelMethod, Grade, Mode, Split
from rewardmodel.core.settings import Settings, setting
from rewardmodel.core.validation import storable
from rewardmodel.formats import native, plain, prm800k, writing
from rewardmodel.formats.entries import Entry, Judged, Record, Sample
from rewardmodel.formats.writing import Neutral, Output
from rewardmodel.selection.picks import Reason

OUTCOMES: dict[str, bool] = {Grade.CORRECT: True, Grade.WRONG: False}


class Source(StrEnum):
    HUMAN = "human"
    MODEL = "model"
    SIMULATED = "simulated"
    ALL = "all"


class Options(Settings, frozen=True):
    format: Output = setting(Output.PRM800K, "Format", "Default: prm800k.")
    source: Source | None = setting(None, "Labels by", "Default: people, or in the native format any source.")
    resolved: bool = setting(
        False,
        "One resolved label a solution",
        "What training uses: it follows rulings, and has no gold answers, unfinished labels or conflicts.",
    )
    split: Split | None = setting(None, "Split", "Default: all.")
    generation: int | None = setting(
        None, "Batch", "Its number, which PRM800K calls the generation. Screening is -1.", ge=-1, lt=2**31
    )
    labeler: str | None = setting(
        None, "Labeler", "A user name, or a pseudonym from an export.", max_length=200
    )
    since: date | None = setting(None, "Made on or after", "A date, such as 2026-01-31.", ge=date(1970, 1, 1))
    until: date | None = setting(None, "Made on or before", "A date.", ge=date(1970, 1, 1))
    without_quality_control: bool = setting(
        False, "Leave out gold and screening answers", "They would give the questions away to a labeler."
    )
    without_unfinished: bool = setting(False, "Leave out unfinished labels", "Give-ups and bad problems.")
    agreed: bool = setting(False, "Only where two methods agree", "Of machines' labels, on the first error.")
    neutral: Neutral = setting(
        Neutral.POSITIVE, "Neutral counts as", "In trl and math-shepherd, which have only two ratings."
    )

    @property
    def chooses_labels(self) -> bool:
        """Whether a filter is set that only a labelled solution can meet."""
        narrows = self.source not in (None, Source.ALL) or self.generation is not None
        return narrows or any((self.labeler, self.since, self.until, self.resolved))

    @property
    def sources(self) -> list[str]:
        source = self.source or (Source.ALL if self.format is Output.NATIVE else Source.HUMAN)
        return Annotation.Source.values if source is Source.ALL else [source]

    def in_words(self) -> Iterator[str]:
        """The filters that are set."""
        for about in Options.described()[1:]:
            if (value := getattr(self, about.name)) != about.default:
                yield f"{about.title}." if value is True else f"{about.title}: {value}."


def export_with_audit(project: Project, options: Options, by: User | None) -> Iterator[str]:
    found = records(project, options)
    audit.record(
        project, by, audit.Kind.EXPORT, " ".join([f"Exported {options.format}.", *options.in_words()])
    )
    return found


def file_name(project: Project, options: Options) -> str:
    return f"{project.slug}-{options.format}{options.format.suffix}"


def records(project: Project, options: Options) -> Iterator[str]:
    """Any refusal comes at once, and not after the first record."""
    parts = selected(project, options)
    problems = Problem.objects.of(project).filter(split__in=[options.split] if options.split else list(Split))
    solutions = Solution.objects.of(project).filter(problem__in=problems.values("pk"))
    if options.format is Output.SOLUTIONS:
        if options.chooses_labels:
            solutions = solutions.filter(
                Q.create([Q(pk__in=part.values("solution")) for part in parts], Q.OR)
            )
        return (plain.write(*row) for row in _solutions(project, solutions, project.promoted_model))
    written = writing.records(options.format, judged(parts, options.resolved), options.neutral)
    if options.format is not Output.NATIVE:
        return written
    return chain(
        map(native.write_problem, _problems(problems)),
        (native.write_solution(*row) for row in _solutions(project, solutions, None)),
        written,
    )


def selected(project: Project, options: Options) -> list[QuerySet[Annotation]]:
    """The labels to write. Resolved ones come in two parts, as a machine speaks only where no person has."""
    wanted = Q(source__in=options.sources)
    if options.split:
        wanted &= Q(solution__problem__split=options.split)
    if options.generation is not None:
        wanted &= Q(generation=options.generation)
    if options.labeler:
        wanted &= _made_by(project, storable(options.labeler))
    if options.since:
        wanted &= Q(made__date__gte=options.since)
    if options.until:
        wanted &= Q(made__date__lte=options.until)
    if options.without_quality_control:
        wanted &= ~annotations.QUALITY_CONTROL
    if options.without_unfinished:
        wanted &= annotations.FINISHED

    if options.resolved:
        alone = options.source is Source.MODEL
        parts = [
            annotations.settled(project),
            annotations.model_labels(project, list(AutolabelMethod), options.agreed, alone),
        ]
    else:
        versions = (
            Annotation.objects.of(project)
            if options.format is Output.NATIVE
            else annotations.current(project)
        )
        parts = [versions.exclude(annotations.BY_EXCLUDED)]
        if options.agreed:
            seconded = annotations.model_labels(
                project, list(AutolabelMethod), agreed=True, beside_people=True
            )
            wanted &= Q(pk__in=seconded.values("pk")) | ~Q(source=Annotation.Source.MODEL)
    return [part.alias(made=Coalesce("made_at", "created_at")).filter(wanted) for part in parts]


def _made_by(project: Project, name: str) -> Q:
    known = Q(user__username=name)
    with suppress(ValueError):
        known |= Q(user__pseudonym=UUID(name))
    if member := project.members.filter(known).first():
        return Q(member=member) | Q(labeler=str(member.user.pseudonym))
    if not Annotation.objects.of(project).filter(labeler=name).exists():
        raise Refusal(f"{project} has no labeler {name!r}. Give a user name, or a pseudonym from an export.")
    return Q(labeler=name)


_ABOUT_LABEL = tuple(native.AboutLabel.model_fields)
_PROBLEM = ("text", "answer", "reference_solution", "split")
_COLUMNS = (
    *_ABOUT_LABEL,
    *("header", "document", "mode", "made_at", "created_at", "member__user__pseudonym"),
    *("solution", "lease__task__score", "lease__task__reason"),
    *(f"solution__{name}" for name in ("steps", "generator", "external_id", "given_answer", "grade")),
    *(f"solution__problem__{name}" for name in _PROBLEM),
)


def judged(parts: list[QuerySet[Annotation]], resolved: bool) -> Iterator[Judged]:
    for part in parts:
        rows = values_in_chunks(
            annotations.order_by_precedence(part) if resolved else part.order_by("pk"), _COLUMNS
        )
        for _, group in groupby(rows, itemgetter("solution" if resolved else "pk")):
            agreeing = list(group)
            row = agreeing[0]
            entry = _entry(*(row[f"solution__problem__{name}"] for name in _PROBLEM))
            sample = Sample(
                steps=row["solution__steps"],
                generator=row["solution__generator"],
                external_id=row["solution__external_id"],
                given_answer=row["solution__given_answer"] or None,
                correct=OUTCOMES.get(row["solution__grade"]),
            )
            yield Judged(entry, sample, [_record(row, entry, sample) for row in agreeing])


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
        more={name: row[name] for name in _ABOUT_LABEL},
    )
    if not record.header:
        nameless = prm800k.UNKNOWN_LABELER if row["source"] == Source.HUMAN else row["source"]
        record.labeler = str(
            row["member__user__pseudonym"] or ":".join(filter(None, [nameless, row["method"]]))
        )
        record.made_at = row["created_at"]
        score = None if row["lease__task__reason"] == Reason.UNCERTAIN else row["lease__task__score"]
        record.header = prm800k.header(record, entry, sample, score)
        record.labeler = record.more["labeler"] = row["labeler"] or record.labeler
    return record


def _problems(problems: QuerySet[Problem]) -> Iterator[Entry]:
    for row in values_in_chunks(problems.order_by("pk"), (*_PROBLEM, "metadata", "retired")):
        entry = _entry(*(row[name] for name in _PROBLEM))
        entry.metadata, entry.retired = row["metadata"], row["retired"]
        yield entry


def _solutions(
    project: Project, solutions: QuerySet[Solution], model: ModelVersion | None
) -> Iterator[tuple[Entry, Sample]]:
    """With the scores that were imported, unless `model` has given its own."""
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
            sample = Sample(
                steps=solution.steps,
                completion=solution.completion,
                thinking=solution.thinking,
                truncated=solution.truncated,
                generator=solution.generator,
                external_id=solution.external_id,
                given_answer=solution.given_answer or None,
                correct=OUTCOMES.get(solution.grade),
                more={
                    "grade_source": solution.grade_source,
                    "gold": gold.get(solution.pk),
                    "rulings": rulings.get(solution.pk, []),
                },
            )
            if score := scores.get(solution.pk):
                sample.step_scores, sample.probabilities, sample.score = (
                    score.step_scores,
                    score.probabilities,
                    score.score,
                )
            entry = _entry(*(getattr(solution.problem, name) for name in _PROBLEM))
            entry.metadata = solution.metadata
            yield entry, sample
