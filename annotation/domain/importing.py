"""Bringing a file into a project, whole or not at all.

The file is read twice: once to find any fault, and once to write. The writing goes in short transactions,
since one long one would hold SQLite's only write lock against the labelers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from django.core.files import File
from django.db import transaction

from annotation.domain import corpus, jobs, scoring, uploads
from annotation.domain.jobs import Attempt
from annotation.domain.staging import Stager, StatedProblem
from annotation.models import Annotation, Import, Job, Membership, ModelVersion, Problem, Project, Solution
from annotation.models.fields import in_chunks
from rewardmodel.errors import BadRow
from rewardmodel.formats.entries import Entry
from rewardmodel.formats.reading import Format, Reader, parse_mapping
from rewardmodel.grading import Grader
from rewardmodel.records import Split
from rewardmodel.validation import digest, storable

CHUNK = 400


@dataclass(frozen=True)
class Options:
    format: str = ""
    split: str = ""
    mapping: tuple[str, ...] = ()


def start_upload(member: Membership, file: File, options: Options) -> Job:
    parse_mapping(list(options.mapping))
    with uploads.kept(file) as upload:
        return jobs.enqueue(
            member.project, Job.Kind.IMPORT, Job.Lane.DATA, upload | vars(options), member.user
        )


def import_file(attempt: Attempt) -> dict[str, Any]:
    given = attempt.job.parameters
    reader = Reader(
        uploads.path(attempt.job) or Path(),
        attempt.job.project.splitter,
        Format(given["format"]) if given["format"] else None,
        parse_mapping(given["mapping"]),
    )
    return import_entries(attempt, reader, given["name"], Split(given["split"]) if given["split"] else None)


def import_entries(
    attempt: Attempt,
    entries: Iterable[Entry],
    name: str,
    split: Split | None = None,
    source: Annotation.Source = Annotation.Source.HUMAN,
) -> dict[str, Any]:
    """Store what `entries`, which is iterated twice, adds to the project. Returns the counts."""
    project = attempt.job.project
    if earlier := project.imports.filter(job=attempt.job, published=True).first():
        return dict(earlier.report)
    stated, rows, notes = _check(attempt, entries, split)

    # The lane is ours, so any unpublished import was abandoned.
    discard_unpublished(project)
    with attempt.writing():
        origin = Import.objects.create(project=project, job=attempt.job, name=storable(name)[:255])
    try:
        with Grader() as grader:
            stager = Stager(origin, stated, grader, source)
            done = 0
            for chunk in _chunks(entries):
                attempt.advance("Grading and storing", done, rows)
                stager.stage(chunk, attempt)
                done += len(chunk)
        origin.report = {"rows": rows, **stager.counts, "notes": [*notes, *stager.notes()]}
        with attempt.writing():
            Problem.objects.bulk_update(stager.completed, ["answer", "reference_solution"], batch_size=CHUNK)
            Solution.objects.bulk_update(stager.decided, ["grade", "grade_source"], batch_size=CHUNK)
            origin.published = True
            origin.save()
    except Exception:
        discard_unpublished(project)
        raise

    attempt.log(summary(origin.report))
    for note in origin.report["notes"]:
        attempt.log(note)
    corpus.grade_pending(attempt)
    scoring.measure_disputes(project, origin.annotations.all())
    return dict(origin.report)


def summary(report: dict[str, Any]) -> str:
    counts = [(report[key], noun) for key, noun in Stager.ADDED.items()]
    if not any(count for count, _ in counts):
        return "Added no problems, solutions or labels: they were all here already."
    return "Added {}, {} and {}.".format(*(f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in counts))


def _check(
    attempt: Attempt, entries: Iterable[Entry], split: Split | None
) -> tuple[dict[str, StatedProblem], int, list[str]]:
    """Read everything, and gather what the rows say about each problem, wherever in the file they say it."""
    stated: dict[str, StatedProblem] = {}
    differing: Counter[str] = Counter()
    rows = 0
    for rows, entry in enumerate(entries, start=1):
        attempt.advance("Checking the file", rows)
        key = digest(entry.problem)
        problem = stated.setdefault(key, StatedProblem())
        if entry.answer and problem.answer and entry.answer != problem.answer:
            differing[key] += 1
        wanted = split or entry.split
        if wanted and problem.split and wanted != problem.split:
            raise BadRow(entry.line, f"an earlier row puts this problem in {problem.split}, not {wanted}.")
        problem.answer = problem.answer or entry.answer or ""
        problem.reference_solution = problem.reference_solution or entry.reference_solution or ""
        problem.split = problem.split or wanted
    note = f"Problems whose rows give different answers, of which the first is used: {len(differing):,}."
    return stated, rows, [note] if differing else []


def _chunks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    rest = iter(entries)
    for first in rest:
        yield [first, *islice(rest, CHUNK // max(1, len(first.samples)))]


def discard_unpublished(project: Project) -> None:
    """Delete the rows of unfinished imports. Only the holder of the project's data lane may call this."""
    for origin in list(project.imports.filter(published=False)):
        for table in (Annotation, Solution, Problem):
            # Newest first, since duplicates point at earlier rows.
            for chunk in in_chunks(table._default_manager.filter(origin=origin).order_by("-pk")):
                with transaction.atomic():
                    rows = table._default_manager.filter(pk__in=[row.pk for row in chunk])
                    if table is Solution:
                        rows.update(duplicate_of=None)
                    rows.delete()
        origin.delete()
        project.model_versions.filter(origin=ModelVersion.Origin.IMPORTED, scores=None, batches=None).delete()
